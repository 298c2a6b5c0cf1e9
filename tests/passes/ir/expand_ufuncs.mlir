// passes: expand_ufuncs
// Each dtype gets its own primitive.
func.func @expand_ufuncs(%arg0: memref<128xf64, strided<[1]>>, %arg1: memref<128xi64, strided<[1]>>) {
  %m0 = memref.alloc : memref<128xf64, strided<[1]>>
  scf.for ^l0 {count = 16} {
  ^bb0(%s0: i64 (>= 0, <= 15)):
    %0 = vector.load %arg0 {index = [%s0 * 8], count = 8, stride = 1, skip = 0} : vector<8xf64>
    %1 = np.add %0, %0 : vector<8xf64>
    vector.store %1, %m0 {index = [%s0 * 8], count = 8, stride = 1, skip = 0}
    scf.yield {to = ^l0}
  }
  %m1 = memref.alloc : memref<128xi64, strided<[1]>>
  scf.for ^l1 {count = 16} {
  ^bb0(%s1: i64 (>= 0, <= 15)):
    %2 = vector.load %arg1 {index = [%s1 * 8], count = 8, stride = 1, skip = 0} : vector<8xi64>
    %3 = np.add %2, %2 : vector<8xi64>
    vector.store %3, %m1 {index = [%s1 * 8], count = 8, stride = 1, skip = 0}
    scf.yield {to = ^l1}
  }
  func.exit %m0, %m1 {exit = 3, kind = "return"}
}
