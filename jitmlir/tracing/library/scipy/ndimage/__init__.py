"""The filters of `scipy.ndimage`, as stencils that fuse with the work round them."""

from jitmlir.tracing.library.scipy.ndimage import boxes, linear, morphology, ranks

__all__ = ["boxes", "linear", "morphology", "ranks"]
