func.func @jam_rows(%arg0: memref<12x20xi64, strided<[20, 1]>>, %arg1: memref<20x16xi64, strided<[16, 1]>>) {
  %m0 = memref.alloc : memref<12x16xi64, strided<[16, 1]>>
  linalg.generic %arg0, %arg1, %arg0, %arg0, %arg0, %arg0, %arg0, %m0, %m0, %m0, %m0, %m0, %m0 {extents = [2, 16, 20], maps = [[d0 * 6, d2], [d2, d1], [d0 * 6 + 1, d2], [d0 * 6 + 2, d2], [d0 * 6 + 3, d2], [d0 * 6 + 4, d2], [d0 * 6 + 5, d2], [d0 * 6, d1], [d0 * 6 + 1, d1], [d0 * 6 + 2, d1], [d0 * 6 + 3, d1], [d0 * 6 + 4, d1], [d0 * 6 + 5, d1]], iterators = ["parallel", "parallel", "reduction"], combiners = ["np.add", "np.add", "np.add", "np.add", "np.add", "np.add"], vector = 1} {
  ^bb0(%0: i64, %1: i64, %2: i64, %3: i64, %4: i64, %5: i64, %6: i64):
    %7 = np.multiply %0, %1 : i64
    %8 = np.multiply %2, %1 : i64
    %9 = np.multiply %3, %1 : i64
    %10 = np.multiply %4, %1 : i64
    %11 = np.multiply %5, %1 : i64
    %12 = np.multiply %6, %1 : i64
    linalg.yield %7, %8, %9, %10, %11, %12
  }
  func.exit %m0 {exit = 3, kind = "return"}
}
