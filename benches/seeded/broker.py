"""The broker of models/mqtt.ucm."""

from simulation import System, bug, serve

CORRECT = "plain forwards_early answers_last counts_down"
FAULTY = """
    present_always present_never clean_keeps_filters takeover_keeps_old takeover_drops_session level_accepted
    ping_unconnected second_connect_forgets second_connect_ignored accepts_qos3 accepts_pid_zero will_on_disconnect
    no_will_on_drop no_will_on_timeout no_will_on_error will_not_retained keep_alive_short keep_alive_long
    ping_does_not_restart publish_does_not_restart timer_survives_close grants_one unsubscribe_ignored
    unsubscribe_removes_all resubscribe_keeps_qos plus_matches_deep retain_flag_live retained_not_cleared
    retained_not_replaced retained_full_qos upgrades_qos queues_qos0 no_offline_queue no_redelivery no_dup_flag
    duplicate_forwarded release_forgotten_on_resume puback_ignored
"""


def matches(wanted, topic):
    want, have = wanted.split("/"), topic.split("/")
    if want[-1] == "#" or (bug("plus_matches_deep") and want[-1] == "+"):
        want, have = want[:-1], have[: len(want) - 1]
    return len(want) == len(have) and all(a in ("+", b) for a, b in zip(want, have, strict=True))


class Session:
    def __init__(self):
        self.stored, self.filters, self.queue, self.flight, self.unreleased = False, {}, [], [], {}


class Broker(System):
    name = "Broker"

    def __init__(self):
        super().__init__()
        self.links, self.sessions, self.retained, self.pid = {}, {}, {}, 0

    def session(self, link):
        return self.sessions[self.links[link]["client"]]

    def hear(self, link, restarts=True):
        if link not in self.links:
            return self.say(link, "CLOSE")
        if (seconds := self.links[link]["keep_alive"]) and restarts:
            factor = 1000 if bug("keep_alive_short") else 2000 if bug("keep_alive_long") else 1500
            self.start(link, seconds * factor, lambda: self.expel(link, not bug("no_will_on_timeout")))
        return self.session(link)

    def close(self, link, has_will, forget=False):
        if link not in self.links:
            return
        gone = self.links.pop(link)
        if not bug("timer_survives_close"):
            self.stop(link)
        if forget or not self.sessions[gone["client"]].stored:
            del self.sessions[gone["client"]]
        if has_will and (will := gone["will"]):
            self.route({**will, "retain": will["retain"] and not bug("will_not_retained")})

    def expel(self, link, has_will=True, forget=False):
        self.say(link, "CLOSE")
        self.close(link, has_will, forget)

    def route(self, message):
        topic = message["topic"]
        if message["retain"] and not message["payload"]:
            if not bug("retained_not_cleared"):
                self.retained.pop(topic, None)
        elif message["retain"] and not (bug("retained_not_replaced") and topic in self.retained):
            self.retained[topic] = message
        online = {it["client"] for it in self.links.values()}
        for client, session in self.sessions.items():
            if grants := [qos for wanted, qos in session.filters.items() if matches(wanted, topic)]:
                qos = max(grants) if bug("upgrades_qos") else min(message["qos"], max(grants))
                if client in online or ((qos > 0 or bug("queues_qos0")) and not bug("no_offline_queue")):
                    session.queue.append({**message, "qos": qos, "retain": message["retain"] and bug("retain_flag_live")})
        self.flush()

    def flush(self):
        for link in self.links:
            session = self.session(link)
            while session.queue:
                message, pid = session.queue.pop(0), 0
                while message["qos"] and (not pid or any(it["pid"] == pid for it in session.flight)):
                    pid = self.pid = (self.pid - 2 if bug("counts_down") else self.pid) % 65535 + 1
                if pid:
                    session.flight.append({"message": message, "pid": pid, "released": False})
                self.deliver(link, message, False, pid)

    def deliver(self, link, message, dup, pid):
        self.say(link, "PUBLISH", message["topic"], message["payload"], message["qos"], message["retain"], dup, pid)

    def CONNECT(self, link, client, clean, keep_alive, will, level):
        if link in self.links:
            if not bug("second_connect_ignored"):
                self.expel(link, forget=bug("second_connect_forgets"))
            return
        if level != 4 and not bug("level_accepted"):
            self.say(link, "CONNACK", False, 1)
            return self.say(link, "CLOSE")
        for other in [it for it, known in self.links.items() if known["client"] == client]:
            if not bug("takeover_keeps_old"):
                self.expel(other, forget=bug("takeover_drops_session"))
        earlier = self.sessions.get(client)
        resumes = bool(earlier and earlier.stored and not clean)
        session = self.sessions[client] = earlier if resumes else Session()
        if earlier and bug("clean_keeps_filters"):
            session.filters = earlier.filters
        if bug("release_forgotten_on_resume"):
            session.unreleased = {}
        session.stored = not clean
        self.links[link] = {"client": client, "keep_alive": keep_alive, "will": will}
        self.say(link, "CONNACK", not clean if bug("present_always") else resumes and not bug("present_never"), 0)
        self.hear(link)
        for sent in [] if bug("no_redelivery") else session.flight:
            if sent["released"]:
                self.say(link, "PUBREL", sent["pid"])
            else:
                self.deliver(link, sent["message"], not bug("no_dup_flag"), sent["pid"])
        self.flush()

    def DISCONNECT(self, link):
        self.expel(link, bug("will_on_disconnect"))

    def CLOSE(self, link):
        self.close(link, not bug("no_will_on_drop"))

    def MALFORMED(self, link, kind):
        if not bug(f"accepts_{kind}"):
            self.expel(link, not bug("no_will_on_error"))

    def PINGREQ(self, link):
        if (link not in self.links and bug("ping_unconnected")) or self.hear(link, not bug("ping_does_not_restart")):
            self.say(link, "PINGRESP")

    def SUBSCRIBE(self, link, pid, wanted, qos):
        if not (session := self.hear(link)):
            return
        qos = min(qos, 1) if bug("grants_one") else qos
        if not (bug("resubscribe_keeps_qos") and wanted in session.filters):
            session.filters[wanted] = qos
        self.say(link, "SUBACK", pid, qos)
        for topic, message in sorted(self.retained.items()):
            if matches(wanted, topic):
                session.queue.append({**message, "qos": min(message["qos"], 2 if bug("retained_full_qos") else qos)})
        self.flush()

    def UNSUBSCRIBE(self, link, pid, wanted):
        if not (session := self.hear(link)):
            return
        if bug("unsubscribe_removes_all"):
            session.filters.clear()
        elif not bug("unsubscribe_ignored"):
            session.filters.pop(wanted, None)
        self.say(link, "UNSUBACK", pid)

    def PUBLISH(self, link, topic, payload, qos, retain, dup, pid):
        if not (session := self.hear(link, not bug("publish_does_not_restart"))):
            return
        message = {"topic": topic, "payload": payload, "qos": qos, "retain": retain}
        forwards = qos < 2 or (bug("duplicate_forwarded") if pid in session.unreleased else bug("forwards_early"))
        if qos == 2:
            session.unreleased.setdefault(pid, None if forwards else message)
        if forwards and bug("answers_last"):
            self.route(message)
        if qos:
            self.say(link, "PUBACK" if qos == 1 else "PUBREC", pid)
        if forwards and not bug("answers_last"):
            self.route(message)

    def PUBREL(self, link, pid):
        if session := self.hear(link):
            if held := session.unreleased.pop(pid, None):
                self.route(held)
            self.say(link, "PUBCOMP", pid)

    def PUBREC(self, link, pid):
        if session := self.hear(link):
            for sent in session.flight:
                sent["released"] |= sent["pid"] == pid
            self.say(link, "PUBREL", pid)

    def PUBCOMP(self, link, pid):
        if session := self.hear(link):
            session.flight = [sent for sent in session.flight if sent["pid"] != pid]

    def PUBACK(self, link, pid):
        self.PUBCOMP(link, 0 if bug("puback_ignored") else pid)


serve(Broker, CORRECT, FAULTY)
