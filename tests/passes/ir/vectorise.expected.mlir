func.func @vectorise(%arg0: memref<1027xf64, strided<[1]>>) {
  %m0 = memref.alloc : memref<1027xf64, strided<[1]>>
  scf.for ^l0 {count = 128} {
  ^bb0(%s0: i64 (>= 0, <= 127)):
    %0 = vector.load %arg0 {index = [%s0 * 8], count = 8, stride = 1, skip = 0} : vector<8xf64>
    %1 = np.add %0, %0 : vector<8xf64>
    vector.store %1, %m0 {index = [%s0 * 8], count = 8, stride = 1, skip = 0}
    scf.yield {to = ^l0}
  }
  %2 = vector.load %arg0 {index = [1024], count = 3, stride = 1, skip = 0} : vector<8xf64>
  %3 = vector.shuffle %2 {picks = [0, 1, 2, 0, 0, 0, 0, 0]} : vector<8xf64>
  %4 = arith.opaque %3 : vector<8xf64>
  %5 = np.add %4, %4 : vector<8xf64>
  vector.store %5, %m0 {index = [1024], count = 3, stride = 1, skip = 0}
  func.exit %m0 {exit = 3, kind = "return"}
}
