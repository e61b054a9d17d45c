site_name: lavbridge
plugins:
  - search
  - mkdocstrings
nav:
  - index.md
  - Guides:
      - first-cfa.md
      - models.md
      - priors.md
      - item-response.md
      - invariance.md
      - two-levels.md
      - checking-and-comparing.md
      - scores-and-predictions.md
      - plots.md
      - saved-fits.md
      - stan.md
  - R and the command line:
      - r-package.md
      - from-blavaan.md
      - r-pisa.md
      - command-line.md
  - Reference:
      - api.md
      - samplers.md
      - performance.md
      - architecture.md
