import pytest

torch = pytest.importorskip("torch")


@pytest.fixture(autouse=True)
def seeded_and_single_threaded():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
