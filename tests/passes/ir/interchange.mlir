// passes: interchange
// A short reduction goes inside the vector loop.
func.func @interchange(%arg0: memref<8x200xf64, strided<[200, 1]>>) {
  %m0 = memref.alloc : memref<200xf64, strided<[1]>>
  linalg.generic %arg0, %m0 {extents = [8, 200], maps = [[d0, d1], [d1]], iterators = ["reduction", "parallel"], combiners = ["np.add"], vector = 1} {
  ^bb0(%0: f64):
    linalg.yield %0
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
