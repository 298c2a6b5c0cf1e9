// passes: drop_library_fences
// The library's own `errstate` goes, and the user's stays.
func.func @drop_library_fences(%arg0: f64) attributes {unfenced = true} {
  %0 = func.take_flags {is_ours = false} : i64
  %1 = func.take_flags {is_ours = true} : i64
  %2 = np.multiply %arg0, %arg0 : f64
  func.restore_flags %1 {ignored = 2}
  func.restore_flags %0 {ignored = 1}
  func.exit %2 {exit = 3, kind = "return"}
}
