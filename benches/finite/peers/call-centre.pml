#define CALLS 44
#define AGENTS 12
byte admitted, trunks = 30, agents = AGENTS;
byte dial, greet, answer, talk, wrap_up, survey;

active proctype centre() {
  do
  :: d_step { admitted < CALLS -> admitted++; dial++ }
  :: d_step { dial > 0 && trunks > 0 -> dial--; trunks--; greet++ }
  :: d_step { greet > 0 -> greet--; answer++ }
  :: d_step { answer > 0 && agents > 0 -> answer--; agents--; talk++; assert(AGENTS - agents <= admitted) }
  :: d_step { talk > 0 -> talk--; trunks++; wrap_up++ }
  :: d_step { wrap_up > 0 -> wrap_up--; agents++; survey++ }
  :: d_step { survey > 0 -> survey--; dial++ }
  od
}
