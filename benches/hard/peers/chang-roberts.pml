/* Chang and Roberts' election; -DN=size -DBug=0 or 1. With -DLive, a leader is elected in the end. */
mtype = { Claim, Elected };
chan ring[N] = [4] of { mtype, byte };
byte leaders;
proctype station(chan from; chan to; byte i) {
  byte v;
  xr from; xs to;
  to!Claim(i);
  do
  :: from?Claim(v) ->
     if
     :: v > i && (Bug == 0 || i != N - 2) -> to!Claim(v)
     :: v == i -> leaders++; assert(leaders == 1); to!Elected(0); break
     :: else
     fi
  :: from?Elected(v) -> to!Elected(0); break
  od
}
init { byte i; atomic { for (i : 0 .. N - 1) { run station(ring[(i + N - 1) % N], ring[i], i) } } }
#ifdef Live
ltl elected { <> (leaders == 1) }
#endif
