#define NUMBERS 1000000
mtype = { clear, frame, ack };
mtype link = clear;
int next, expected;

#define CHECK assert(expected == next || expected == (next + 1) % NUMBERS)

active proctype transfer() {
  do
  :: d_step { link == clear -> link = frame }
  :: d_step { link != clear -> link = clear }
  :: d_step { link == frame -> link = ack; expected = (next + 1) % NUMBERS; CHECK }
  :: d_step { link == ack -> link = clear; next = expected; CHECK }
  od
}
