"""Convert the checkpoint of SkyeSong38/CSWinTT. Download CSWinTT.pth by hand, and give its path."""

from conversion.common import released, run

if __name__ == "__main__":
    run(__doc__, released("cswintt", "official"))
