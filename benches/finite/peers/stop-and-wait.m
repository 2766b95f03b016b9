const NUMBERS: 1000000;
var
  link: enum { free, frame, ack };
  next: 0 .. NUMBERS - 1;
  expected: 0 .. NUMBERS - 1;

startstate begin link := free; next := 0; expected := 0; end;

rule "transmit" link = free ==> begin link := frame; end;
rule "lose" link != free ==> begin link := free; end;
rule "deliver" link = frame ==> begin link := ack; expected := (next + 1) % NUMBERS; end;
rule "confirm" link = ack ==> begin link := free; next := expected; end;

invariant "in_step" expected = next | expected = (next + 1) % NUMBERS;
