// passes: flatten_nests
// The loops on either side of a gap stay apart.
func.func @flatten_nests_with_a_gap(%arg0: memref<5x6x32xf64, strided<[240, 40, 1]>>) {
  %m0 = memref.alloc : memref<5x6x32xf64, strided<[192, 32, 1]>>
  linalg.generic %arg0, %m0 {extents = [5, 6, 32], maps = [[d0, d1, d2], [d0, d1, d2]], iterators = ["parallel", "parallel", "parallel"], combiners = [none], vector = 2} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
