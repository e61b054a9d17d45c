"""Valid syntax passes, R code never reaches lavaan, and errors name the line."""

import contextlib
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lavbridge as lb
from lavbridge.bridge.syntax import EXPRESSION_OPERATORS, render, statements
from lavbridge.model.expressions import FUNCTIONS
from tests.support.r import r
from tests.support.tables import outline, priors, rows, ties

BASE = "f =~ x1 + a*x2 + b*x3\n"


@pytest.mark.parametrize(
    "syntax",
    [
        "f =~ x1 +\n  a*x2 + # it's system('a comment')\n\n  b*x3",
        "f =~ x1\n  + a*x2\n  + b*x3",
        "f\n =~ x1 + a\n *x2 + b*x3 ! also a comment",
        "\ufefff =~ x1;; f =~ a*x2\r\nf =~ b*x3;",
        "f =\u02dc x1 + 'a'*x2 + label(\"b\")*x3",
        "f =~ 1*x1 + start(0.5)*a*x2 + 0.7?x3 + b*x3",
        "f =~ (2/2)*x1 + NA*a*x2 + b*x3",
        ["f =~ x1 + a*x2", "f =~ b*x3"],
    ],
)
def test_spellings_of_one_model(hs, syntax):
    model = lb.Model(syntax, hs)
    assert outline(model) == outline(lb.Model(BASE, hs))
    assert list(model.table.label[:3]) == ["", "a", "b"]


def test_modifiers_by_group(hs):
    syntax = (
        "f =~ x1 + c(a, a)*x2 + c(-0.5,\n 1e-1)*x3 + c(NA, 2)*x4 + rep(3, 2)*x5\n"
        "f =~ prior(c('normal(0,1)', 'normal(1,2)'))*x6 + c(NA, d)*x7"
    )
    model = lb.Model(syntax, hs, group="school")
    found = rows(model)
    assert ties(model) == {frozenset({"f=~x2", "f=~x2.g2"})}
    fixed = [found[name].value for name in ("f=~x3", "f=~x3.g2", "f=~x4.g2", "f=~x5.g2")]
    assert fixed == [-0.5, 0.1, 2, 3] and found["f=~x4"].free
    assert [priors(model)[name] for name in ("f=~x6", "f=~x6.g2")] == ["normal(0,1)", "normal(1,2)"]


def test_equal_ties_to_a_row_by_its_name(hs):
    model = lb.Model('f =~ x1 + x2 + equal("f=~x2")*x3', hs)
    assert ties(model) == {frozenset({"f=~x2", "f=~x3"})}


@pytest.mark.parametrize(
    "line",
    [
        "(a + b) == 1",
        "-a == b",
        "a<-0.5",
        "a > -b**2",
        "2*a + 1e-1 == exp(0)*b",
        "a == b^2",
        "d := mean(c(a, b))",
    ],
)
def test_constraints_on_a_line_of_their_own_or_as_a_keyword(hs, line):
    model, keyword = lb.Model(BASE + line, hs), lb.Model(BASE, hs, constraints=line)
    relations = model.spec.relations
    assert len(relations.constraints) + len(relations.definitions) == 1
    assert relations.constraints == keyword.spec.relations.constraints


@pytest.mark.parametrize(
    "line",
    [
        "f =~ options(ran=1)*x4",
        "f =~ start(nchar('a'))*x4",
        "f =~ 'nchar'('a')*x4",
        "f =~ (nchar)('a')*x4",
        "f =~ `nchar`('a')*x4",
        "f =~ base::pi*x4",
        "f =~ efa + nchar\n('a')*x4",
        "f =~ c(nchar\n('a'))*x4",
        "f =~ c(nchar #\n('a'))*x4",
        "f =~ efa + cum\nsum(1)*x4",
        "f =~ c(1:1e9)*x4",
        "f =~ rep(1, 1e9)*x4",
        "f =~ rep(rep(1, 999), 999)*x4",
        "f =~ (function() 1)()*x4",
        "f =~ {1}*x4",
        "f =~ c(1)[1]*x4",
        "f =~ '\"+nchar(1)+\"'*x4",
        'f =~ "\\x61"*x4',
        'f =~ prior("normal(0,nchar(1))")*x4',
        "a > nchar(1)",
        "nchar(1) < a",
        "a == 'nchar(1)'",
        "a > prior('normal(0,1)')",
        "a > (sum = nchar)",
        "a > (sum <- nchar)",
        "a > (nchar -> sum)",
        "a > 1 |> nchar()",
        "a > ?b",
        "a > repeat -1",
        "a > b %o% b",
        "a > b$c",
        "d := 'nch' sum(1)",
        "d := ncha r(1)",
        "exp(d) := a",
        "d := \\(x) x",
    ],
)
def test_r_code_is_refused_with_its_line(hs, line):
    with pytest.raises(lb.ModelError, match=r"^Lines? 3 "):
        lb.Model(f"\n{BASE}{line}", hs)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x4 ~ x5 x6", "nothing joins"),
        ("x4 ~ c*x5 - x6", "joined by"),
        ("x4 = x5", "stray"),
        ("x4", "one operator"),
        ("x4 ~ x5 +", "joined by"),
        ("x4 ~ x5 +\nx6 ~ x7", "one operator"),
        ("x4 ~ (0.5*x5", "never closed"),
        ("x4 ~ 1x", "starts with a letter"),
        ("x4 ~ in", "cannot be a name"),
        ("x4 ~ prior('nromal(0,1)')*x5", "Did you mean 'normal'"),
        ("x4 ~ priors('normal(0,1)')*x5", "Did you mean 'prior'"),
        ("x4 ~ c(start(1), start(2))*x5", "outermost"),
        ("x4 ~ c(prior('normal(0,1)'), prior('normal(0,2)'))*x5", "outermost"),
        ("efa('e')*g =~ x4 + x5", "efa"),
        ("d := a +* b", "unexpected"),
    ],
)
def test_broken_syntax_names_its_line(hs, line, message):
    with pytest.raises(lb.ModelError, match=rf"^Lines? 3 .*{message}"):
        lb.Model(f"\n{BASE}{line}", hs)


def test_lavaan_s_own_errors_keep_the_line_number(hs):
    with pytest.raises(lb.ModelError, match=r"itself at line\s+4"):
        lb.Model("\nf =~ x1 +\n x2 + x3\nx4 ~ x4", hs)


WORDS = [
    *"f x1 x2 x3 x4 a b 1 0 .5 NA c( start( exp( rep( nchar( nchar group level".split(),
    *": ? ( ) ) + + * * - / ^ , ; =~ ~ ~~ | := == < > = # ! %".split(),
    *["\n", " ", "'a'", '"', "prior('normal(0,1)')"],
]
STARTS = st.sampled_from(["", BASE, BASE + "x4 ~ ", BASE + "a > ", BASE + "d := ", "f =~ x1 + "])
SOUP = st.tuples(STARTS, st.lists(st.sampled_from(WORDS), max_size=7).map(" ".join)).map("".join)
CALLED = """
called <- function(e) if (is.call(e)) c(deparse(e[[1]]), unlist(lapply(as.list(e)[-1], called)))
as.list(unlist(lapply(texts, function(text) lapply(str2expression(text), called))))
"""


@settings(max_examples=500)
@given(SOUP | st.text(max_size=30))
def test_any_text_gives_statements_or_a_model_error(text):
    try:
        found = statements(text)
    except lb.ModelError:
        return
    again = statements(render(found))
    assert [part.op for part in again] == [part.op for part in found]
    sides = [s for part in found if part.op in EXPRESSION_OPERATORS for s in (part.lhs, part.rhs)]
    assert set(r(CALLED, texts=sides)) <= {*FUNCTIONS, *"c(+-*/^"}


@settings(max_examples=250)
@given(text=SOUP)
def test_any_text_gives_a_model_or_our_error(_holzinger, text):
    with warnings.catch_warnings(action="ignore"), contextlib.suppress(lb.LavbridgeError):
        assert lb.Model(text, _holzinger).table.free.any()
