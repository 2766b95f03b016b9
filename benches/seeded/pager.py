"""The pager of pager.ucm."""

from simulation import System, bug, serve

CORRECT = "plain same_ticket high_tickets"
FAULTY = """
    near_pin four_tries two_tries count_survives_login count_survives_bar logout_forgives bar_short bar_long
    bar_restarts pin_lifts_bar idle_short idle_long raise_is_no_activity cancel_is_no_activity refusal_is_activity
    logout_keeps_timer logout_cancels raise_outside room_99 room_400 no_room_100 second_raise high_is_slow no_backoff
    no_cap three_repeats repeats_survive new_ticket_on_repeat high_is_urgent any_ticket ack_keeps_timer
    answered_outside cancel_urgent cancel_outside
"""


class Pager(System):
    name = "Pager"

    def __init__(self):
        super().__init__()
        self.inside, self.wrong, self.alert, self.repeats, self.tickets = False, 0, None, 0, 0

    def touch(self):
        self.start("idle", 25000 if bug("idle_short") else 31000 if bug("idle_long") else 30000, self.leave)

    def leave(self):
        self.inside = False
        self.say("Operator", "Bye")

    def refuse(self):
        if self.inside and bug("refusal_is_activity"):
            self.touch()
        self.say("Operator", "Refused")

    def bar(self):
        self.start("bar", 50000 if bug("bar_short") else 66000 if bug("bar_long") else 60000, self.unbar)

    def unbar(self):
        self.wrong = self.wrong if bug("count_survives_bar") else 0

    def ticket(self):
        self.tickets = self.tickets % 999 + 1
        return 7 if bug("same_ticket") else 1000 - self.tickets if bug("high_tickets") else self.tickets

    def page(self, millis):
        self.say("Nurse", "Page", self.alert["ticket"], self.alert["room"])
        self.start("retry", millis, lambda: self.retry(millis))

    def retry(self, last):
        if not self.alert:
            return self.say("Operator", "Unanswered", False)
        if self.repeats >= (3 if bug("three_repeats") else 2):
            self.say("Operator", "Unanswered", self.alert["urgent"])
            return self.settle()
        self.repeats += 1
        if bug("new_ticket_on_repeat"):
            self.alert["ticket"] = self.ticket()
        self.page(last if bug("no_backoff") else 2 * last if bug("no_cap") else min(2 * last, 20000))

    def settle(self, keeps_timer=False, keeps_repeats=False):
        self.alert, self.repeats = None, self.repeats if keeps_repeats else 0
        if not keeps_timer:
            self.stop("retry")

    def Login(self, _, pin):
        is_right = pin == 2468 or (bug("near_pin") and pin == 2469)
        if is_right and bug("pin_lifts_bar"):
            self.stop("bar")
        if "bar" in self.timers and bug("bar_restarts"):
            self.bar()
        if self.inside or "bar" in self.timers:
            self.refuse()
        elif is_right:
            self.inside, self.wrong = True, self.wrong if bug("count_survives_login") else 0
            self.touch()
            self.say("Operator", "Welcome")
        elif self.wrong < (3 if bug("four_tries") else 1 if bug("two_tries") else 2):
            self.wrong += 1
            self.say("Operator", "Wrong")
        else:
            self.bar()
            self.refuse()

    def Logout(self, _):
        if bug("logout_forgives"):
            self.wrong = 0
        if self.inside:
            self.leave()
            if not bug("logout_keeps_timer"):
                self.stop("idle")
            if bug("logout_cancels"):
                self.settle()

    def Raise(self, _, level, room):
        least, most = 99 if bug("room_99") else 101 if bug("no_room_100") else 100, 400 if bug("room_400") else 399
        is_busy = self.alert and not bug("second_raise")
        if not (self.inside or bug("raise_outside")) or not least <= room <= most or is_busy:
            return self.refuse()
        urgent = level == "critical" or (level == "high" and bug("high_is_urgent"))
        self.alert = {"ticket": self.ticket(), "room": room, "urgent": urgent}
        if not bug("raise_is_no_activity"):
            self.touch()
        self.page(8000 if level == "low" or (level == "high" and bug("high_is_slow")) else 2000)

    def Acknowledge(self, _, ticket):
        if self.alert and (ticket == self.alert["ticket"] or bug("any_ticket")):
            self.say("Nurse", "Thanks")
            if self.inside or bug("answered_outside"):
                self.say("Operator", "Answered", self.alert["room"])
            self.settle(bug("ack_keeps_timer"), bug("repeats_survive"))

    def Cancel(self, _):
        is_allowed = self.inside or bug("cancel_outside")
        if not is_allowed or not self.alert or (self.alert["urgent"] and not bug("cancel_urgent")):
            return self.refuse()
        self.say("Nurse", "Withdrawn")
        self.settle()
        if not bug("cancel_is_no_activity"):
            self.touch()


serve(Pager, CORRECT, FAULTY)
