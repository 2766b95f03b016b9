const N: 13;
type Id: 0 .. N - 1;
var
  inbox: array [Id] of array [Id] of Id;
  length: array [Id] of 0 .. N;
  awake: array [Id] of boolean;
  leaders: 0 .. N;

procedure send(node: Id; number: Id);
begin
  inbox[node][length[node]] := number;
  length[node] := length[node] + 1;
end;

startstate begin
  clear inbox; clear length; clear awake; clear leaders;
end;

ruleset i: Id do
  rule "stand" !awake[i] ==> begin
    awake[i] := true;
    send((i + 1) % N, N - 1 - i);
  end;

  rule "read" awake[i] & length[i] > 0 ==> begin
    if inbox[i][0] > N - 1 - i then
      send((i + 1) % N, inbox[i][0]);
    elsif inbox[i][0] = N - 1 - i then
      leaders := leaders + 1;
    end;
    for slot: 0 .. N - 2 do inbox[i][slot] := inbox[i][slot + 1]; end;
    inbox[i][N - 1] := 0;
    length[i] := length[i] - 1;
  end;
end;

rule "rest" leaders > 0 ==> begin end;

invariant "one_leader" leaders <= 1;
