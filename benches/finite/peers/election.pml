#define N 13
chan inbox[N] = [N] of { byte };
bit awake[N];
byte leaders;
hidden byte head;

#define NODE(i) \
  :: d_step { !awake[i] -> awake[i] = 1; inbox[(i + 1) % N] ! N - 1 - i } \
  :: d_step { awake[i] && nempty(inbox[i]) -> inbox[i] ? head; \
       if \
       :: head > N - 1 - i -> inbox[(i + 1) % N] ! head \
       :: head == N - 1 - i -> leaders++; assert(leaders <= 1) \
       :: else \
       fi }

active proctype ring() {
end: do
  NODE(0) NODE(1) NODE(2) NODE(3) NODE(4) NODE(5) NODE(6) NODE(7) NODE(8) NODE(9) NODE(10) NODE(11) NODE(12)
  od
}
