-- Mellor-Crummey and Scott's lock.
const N: 4;
type Id: scalarset(N); Place: enum { again, queued, waiting, entering, working, leaving };
var p: array[Id] of record at: Place; next: Id; ahead: Id; blocked: boolean; end; tail: Id; inside: 0..2;
startstate begin undefine p; undefine tail; inside := 0; for i: Id do p[i].at := again; p[i].blocked := false; end; end;
ruleset i: Id do alias c: p[i] do
  rule c.at = again ==> begin if !isundefined(tail) then c.ahead := tail; end; tail := i; c.at := queued; end;
  rule c.at = queued & isundefined(c.ahead) ==> begin c.at := entering; end;
  rule c.at = queued & !isundefined(c.ahead) ==> begin c.blocked := true; p[c.ahead].next := i; undefine c.ahead; c.at := waiting; end;
  rule c.at = waiting & !c.blocked ==> begin c.at := entering; end;
  rule c.at = entering ==> begin inside := inside + 1; c.at := working; end;
  rule c.at = working ==> begin inside := inside - 1; c.at := leaving; end;
  rule c.at = leaving & !isundefined(tail) & tail = i ==> begin undefine tail; c.at := again; end;
  rule c.at = leaving & !isundefined(c.next) ==> begin p[c.next].blocked := false; undefine c.next; c.at := again; end;
end; end;
invariant inside <= 1;
