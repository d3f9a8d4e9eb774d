"""The decoding loop. It accesses a model only through the `Stepper` protocol."""
