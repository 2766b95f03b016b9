/* Store and forward on a ring. -DN=size */
byte held[N];
active [N] proctype node() {
  do
  :: d_step { held[_pid] < 2 -> held[_pid]++ }
  :: d_step { held[_pid] > 0 && held[(_pid + 1) % N] < 2 -> held[_pid]--; held[(_pid + 1) % N]++ }
  :: d_step { held[_pid] == 1 -> held[_pid] = 0 }
  od
}
