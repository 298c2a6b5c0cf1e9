func.func @zero_lazily(%arg0: memref<2048xf64, strided<[1]>>) {
  %m0 = memref.alloc {zeroed = true} : memref<2048x2048xf64, strided<[2048, 1]>>
  %0 = arith.constant {value = 0.0} : f64
  linalg.generic %arg0, %m0 {extents = [2048], maps = [[d0], [7, d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
  ^bb0(%1: f64):
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
