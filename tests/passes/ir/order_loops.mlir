// passes: order_loops
// Loops follow memory, here in Fortran order.
func.func @order_loops(%arg0: memref<32x20x10xf64, strided<[1, 32, 640]>>) {
  %m0 = memref.alloc : memref<32x20x10xf64, strided<[1, 32, 640]>>
  linalg.generic %arg0, %m0 {extents = [32, 20, 10], maps = [[d0, d1, d2], [d0, d1, d2]], iterators = ["parallel", "parallel", "parallel"], combiners = [none], vector = 2} {
  ^bb0(%0: f64):
    %1 = np.add %0, %0 : f64
    linalg.yield %1
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
