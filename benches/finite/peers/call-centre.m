const CALLS: 44; TRUNKS: 30; AGENTS: 12;
var
  admitted, dial, greet, answer, talk, wrap_up, survey: 0 .. CALLS;
  trunks: 0 .. TRUNKS;
  agents: 0 .. AGENTS;

startstate begin
  admitted := 0; dial := 0; greet := 0; answer := 0; talk := 0; wrap_up := 0; survey := 0;
  trunks := TRUNKS; agents := AGENTS;
end;

rule "admit" admitted < CALLS ==> begin admitted := admitted + 1; dial := dial + 1; end;
rule "dial" dial > 0 & trunks > 0 ==> begin dial := dial - 1; trunks := trunks - 1; greet := greet + 1; end;
rule "greet" greet > 0 ==> begin greet := greet - 1; answer := answer + 1; end;
rule "answer" answer > 0 & agents > 0 ==> begin answer := answer - 1; agents := agents - 1; talk := talk + 1; end;
rule "talk" talk > 0 ==> begin talk := talk - 1; trunks := trunks + 1; wrap_up := wrap_up + 1; end;
rule "wrap_up" wrap_up > 0 ==> begin wrap_up := wrap_up - 1; agents := agents + 1; survey := survey + 1; end;
rule "survey" survey > 0 ==> begin survey := survey - 1; dial := dial + 1; end;

invariant "staffed" AGENTS - agents <= admitted;
