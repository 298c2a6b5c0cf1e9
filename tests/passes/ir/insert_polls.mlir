// passes: insert_polls
// A loop of unknown length polls for signals.
func.func @insert_polls(%arg0: memref<100xf64, strided<[1]>>) {
  scf.scope ^l1 {
    scf.while ^l2 {of_user = true} {
      %0 = memref.load %arg0 {index = [0]} : f64
      %1 = arith.constant {value = 1.0} : f64
      %2 = np.greater %0, %1 : i1
      scf.if ^l0 %2 {
        scf.yield {to = ^l0}
      } {
        scf.yield {to = ^l1}
      }
      %3 = arith.constant {value = 3.0} : f64
      %4 = np.divide %0, %3 : f64
      memref.store %4, %arg0 {index = [0]}
      scf.yield {to = ^l2}
    }
    func.unreachable
  }
  func.exit {exit = 3, kind = "return"}
}
