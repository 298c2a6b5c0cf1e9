// passes: jam_rows
// Several rows of a product share each load of the right-hand operand.
func.func @jam_rows(%arg0: memref<12x20xi64, strided<[20, 1]>>, %arg1: memref<20x16xi64, strided<[16, 1]>>) {
  %m0 = memref.alloc : memref<12x16xi64, strided<[16, 1]>>
  linalg.generic %arg0, %arg1, %m0 {extents = [12, 16, 20], maps = [[d0, d2], [d2, d1], [d0, d1]], iterators = ["parallel", "parallel", "reduction"], combiners = ["np.add"], vector = 1} {
  ^bb0(%0: i64, %1: i64):
    %2 = np.multiply %0, %1 : i64
    linalg.yield %2
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
