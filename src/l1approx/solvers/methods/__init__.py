"""One module per method: `conjugate-gradient` is `conjugate_gradient.ConjugateGradient`."""
