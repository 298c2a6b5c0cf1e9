// passes: flatten_nests
// Loops that run on from each other merge.
func.func @flatten_nests(%arg0: memref<5x6x7xf64, strided<[42, 7, 1]>>) {
  %m0 = memref.alloc : memref<5x6x7xf64, strided<[42, 7, 1]>>
  linalg.generic %arg0, %m0 {extents = [5, 6, 7], maps = [[d0, d1, d2], [d0, d1, d2]], iterators = ["parallel", "parallel", "parallel"], combiners = [none], vector = 2} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
