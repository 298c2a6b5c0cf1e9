"""Our own Fourier transforms: one kernel for each precision, which follows a plan for each length."""
