"""The server of leases.ucm."""

from simulation import System, bug, serve

CORRECT = "plain highest_first takes_turns"
FAULTY = """
    offer_short offer_long offer_forever offer_not_extended discover_shortens_lease second_address offers_resting
    silent_when_full accepts_four refuses_five cap_59 cap_61 timer_uncapped any_host_may_request one_renewal
    three_renewals renewal_adds renewal_keeps_deadline renewals_survive_release renewals_survive_expiry nak_frees
    any_host_may_release release_of_offer release_keeps_timer any_host_may_decline rest_short rest_forever
    expiry_silent offer_expiry_told expiry_to_first_host query_extends_offer shared_timer
"""


class Server(System):
    name = "Server"

    def __init__(self):
        super().__init__()
        self.use, self.holder, self.renewals, self.turn = ["free", "free"], [None, None], [0, 0], 0

    def time(self, address, millis):
        self.start(0 if bug("shared_timer") else address, millis, lambda: self.run_out(address))

    def vacate(self, address, use, keeps_renewals=False):
        self.use[address], self.holder[address] = use, None
        if not keeps_renewals:
            self.renewals[address] = 0

    def run_out(self, address):
        use, holder = self.use[address], self.holder[address]
        if (use == "bound" and not bug("expiry_silent")) or (use == "offered" and bug("offer_expiry_told")):
            self.say("Host[0]" if bug("expiry_to_first_host") else holder, "Expired", address)
        elif use == "free":
            self.say("Host[0]", "Expired", address)
        self.vacate(address, "free", bug("renewals_survive_expiry"))

    def hold(self, address):
        if not bug("offer_forever"):
            self.time(address, 1500 if bug("offer_short") else 3000 if bug("offer_long") else 2000)

    def Discover(self, host):
        self.turn += 1
        order = [1, 0] if bug("highest_first") or (bug("takes_turns") and self.turn % 2) else [0, 1]
        free = [it for it in order if self.use[it] == "free" or (self.use[it] == "resting" and bug("offers_resting"))]
        if host in self.holder and not (bug("second_address") and free):
            address = self.holder.index(host)
            if not bug("offer_not_extended") if self.use[address] == "offered" else bug("discover_shortens_lease"):
                self.hold(address)
        elif free:
            address = free[0]
            self.use[address], self.holder[address] = "offered", host
            self.hold(address)
        else:
            return None if bug("silent_when_full") else self.say(host, "Nak")
        self.say(host, "Offer", address)

    def Request(self, host, address, seconds):
        is_holder = self.holder[address] == host or (bug("any_host_may_request") and self.holder[address])
        least = 4 if bug("accepts_four") else 6 if bug("refuses_five") else 5
        most_renewals = 1 if bug("one_renewal") else 3 if bug("three_renewals") else 2
        if not is_holder or seconds < least or self.renewals[address] >= most_renewals:
            if is_holder and bug("nak_frees"):
                self.vacate(address, "free")
                self.stop(address)
            return self.say(host, "Nak")
        granted = min(seconds, 59 if bug("cap_59") else 61 if bug("cap_61") else 60)
        millis, is_renewal = 1000 * (seconds if bug("timer_uncapped") else granted), self.use[address] == "bound"
        if is_renewal and bug("renewal_adds"):
            millis += self.timers[address][0] - self.now
        if not (is_renewal and bug("renewal_keeps_deadline")):
            self.time(address, millis)
        self.renewals[address] += is_renewal
        self.use[address] = "bound"
        self.say(host, "Ack", address, granted)

    def Release(self, host, address):
        is_held = self.use[address] == "bound" or (self.use[address] == "offered" and bug("release_of_offer"))
        if is_held and (self.holder[address] == host or bug("any_host_may_release")):
            self.vacate(address, "free", bug("renewals_survive_release"))
            if not bug("release_keeps_timer"):
                self.stop(address)

    def Decline(self, host, address):
        if self.holder[address] == host or (bug("any_host_may_decline") and self.holder[address]):
            self.vacate(address, "resting")
            self.stop(address)
            if not bug("rest_forever"):
                self.time(address, 15000 if bug("rest_short") else 20000)

    def Query(self, host, address):
        if self.use[address] == "offered" and bug("query_extends_offer"):
            self.hold(address)
        self.say(host, "Status", self.use[address])


serve(Server, CORRECT, FAULTY)
