"""The public functions: they check their input, call a solver and describe the outcome."""
