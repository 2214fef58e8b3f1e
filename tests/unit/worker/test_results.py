import pytest

from tagwire_common.errors import Error
from tagwire_common.protocol.files import Deliver, Receipt
from tagwire_worker.folders.job_folder import JobFolder
from tagwire_worker.folders.results import ResultSender


def test_late_files_are_counted_although_the_broker_was_away_for_the_last_call(tmp_path):
    receipt = Receipt("taken", limit=100, room=100, is_delivered=True)
    heard, outages = [], [Error("the broker is away")]

    def call(request, shape):
        assert isinstance(request, Deliver)
        if request.ends and outages:
            raise outages.pop()
        heard.append(request.ends or [entry.name for entry in request.changed])
        return receipt

    folder = JobFolder.create(tmp_path, "job")
    (folder.path / "latest").symlink_to("out.csv")
    sender = ResultSender(folder, "job", call, "worker", is_adopted=False)
    with pytest.raises(Error, match="away"):
        sender.send_all(receipt)
    sender.send_all(receipt)
    sender.send_all(receipt)
    folder.remove()
    assert heard == [[b"latest"], "delivery"]
