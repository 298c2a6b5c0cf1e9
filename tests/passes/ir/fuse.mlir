// passes: fuse
// Siblings that share an input merge, and read it once.
func.func @fuse(%arg0: memref<100xf64, strided<[1]>>) {
  %0 = arith.constant {value = 2.0} : f64
  %m0 = memref.alloc : memref<100xf64, strided<[1]>>
  linalg.generic %arg0, %m0 {extents = [100], maps = [[d0], [d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
  ^bb0(%1: f64):
    %2 = np.add %1, %0 : f64
    linalg.yield %2
  }
  %3 = arith.constant {value = 3.0} : f64
  %m1 = memref.alloc : memref<100xf64, strided<[1]>>
  linalg.generic %arg0, %m1 {extents = [100], maps = [[d0], [d0]], iterators = ["parallel"], combiners = [none], vector = 0} {
  ^bb0(%4: f64):
    %5 = np.multiply %4, %3 : f64
    linalg.yield %5
  }
  func.exit %m0, %m1 {exit = 3, kind = "return"}
}
