// passes: split_at_edges
// A fill is trimmed to what is not overwritten.
func.func @split_at_edges(%arg0: memref<100x64xf64, strided<[64, 1]>>) {
  %m0 = memref.alloc : memref<102x64xf64, strided<[64, 1]>>
  %0 = arith.constant {value = 0.0} : f64
  linalg.generic %m0 {extents = [102, 64], maps = [[d0, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
    linalg.yield %0
  }
  linalg.generic %arg0, %m0 {extents = [100, 64], maps = [[d0, d1], [d0 + 1, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
  ^bb0(%1: f64):
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
