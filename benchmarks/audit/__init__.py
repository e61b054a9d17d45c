"""The parts of `coverage.py`: populations, designs, their scoring, and lavaan beside them."""
