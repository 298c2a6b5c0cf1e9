// passes: pack_operands
// A strided input that every row reads is copied once.
func.func @pack_operands(%arg0: memref<50x100xf64, strided<[100, 1]>>, %arg1: memref<100xf64, strided<[7]>>) {
  %m0 = memref.alloc : memref<50x100xf64, strided<[100, 1]>>
  linalg.generic %arg0, %arg1, %m0 {extents = [50, 100], maps = [[d0, d1], [d1], [d0, d1]], iterators = ["parallel", "parallel"], combiners = [none], vector = 1} {
  ^bb0(%0: f64, %1: f64):
    %2 = np.multiply %0, %1 : f64
    linalg.yield %2
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
