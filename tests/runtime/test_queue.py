"""The queue, with workers that end their oldest item at each turn."""

from functools import partial

from pytest_modelval.records.work import Reply, WorkItem
from pytest_modelval.runtime.queue import Progress, Queue, Ticket
from pytest_modelval.usercode.progress import News


class Workers:
    def __init__(self, size):
        self.size = size
        self.running = []
        self.threads = {}  # by order, as they were started

    @property
    def has_room(self):
        return len(self.running) < self.size

    def try_start(self, item, threads=1):
        if not self.has_room:
            return False
        self.running.append(item)
        self.threads[item.order] = threads
        return True

    def finished(self, timeout, on_fit):
        item = self.running.pop(0)
        on_fit(item, News(started=1))
        return [(item, Reply(error="it broke") if item.order == "bad" else Reply(item.order.upper()))]


def items(*orders, **settings):
    return [WorkItem(order, "", **settings) for order in orders]


def ticket(*stages):
    def steps():
        answers = []
        for stage in stages:
            replies = yield stage
            answers += [reply and (reply.error or reply.value) for reply in replies]
        return answers

    return Ticket(steps(), Progress("gate"))


def queue_on(cores):
    workers = Workers(cores)
    return Queue(lambda: workers, lambda _: None), workers


def test_replies_come_in_the_order_of_their_items_and_fits_are_counted():
    queue, _ = queue_on(2)
    first = queue.admit(ticket(items("a", "b", "c"), items("d")))
    assert queue.wait(first, iter(())) == ["A", "B", "C", "D"]
    assert first.progress.started_fits == 4


def test_a_failure_drops_the_rest_of_its_group_alone():
    queue, _ = queue_on(1)
    work = items("bad", "a", group="one") + items("b", group="other")
    assert queue.wait(queue.admit(ticket(work)), iter(())) == ["it broke", None, "B"]


def test_a_later_file_gets_only_the_cores_that_would_idle():
    queue, workers = queue_on(2)
    first, later = ticket(items("a", "b", "c"), items("d")), ticket(items("x", "y", "z"))
    queue.wait(queue.admit(first), iter([partial(queue.admit, later)]))
    assert list(workers.threads)[:6] == ["a", "b", "c", "x", "d", "y"]
    assert queue.wait(later, iter(())) == ["X", "Y", "Z"]


def test_the_last_item_may_use_the_spare_cores():
    queue, workers = queue_on(2)
    queue.wait(queue.admit(ticket(items("a", "b", "c", may_use_threads=True), items("d"))), iter(()))
    assert workers.threads == {"a": 1, "b": 1, "c": 2, "d": 1}


def test_work_that_pauses_resumes_once_other_work_has_moved_on():
    queue, workers = queue_on(2)
    queue.admit(ticket(items("a", "b", "c")))
    assert queue.wait(queue.admit(ticket([], items("x"))), iter(())) == ["X"]
    assert list(workers.threads) == ["a", "b", "c", "x"]
    assert not workers.running
