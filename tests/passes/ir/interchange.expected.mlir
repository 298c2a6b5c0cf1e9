func.func @interchange(%arg0: memref<8x200xf64, strided<[200, 1]>>) {
  %m0 = memref.alloc : memref<200xf64, strided<[1]>>
  linalg.generic %arg0, %m0 {extents = [200, 8], maps = [[d1, d0], [d0]], iterators = ["parallel", "reduction"], combiners = ["np.add"], vector = 0} {
  ^bb0(%0: f64):
    linalg.yield %0
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
