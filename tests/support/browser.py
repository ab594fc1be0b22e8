"""What a visitor does on the app's page."""

from pathlib import Path

from playwright.sync_api import expect

COUNT_RECORDED_BYTES = """() => {
    const start = MediaRecorder.prototype.start;
    window.recordedBytes = 0;
    MediaRecorder.prototype.start = function (...options) {
        this.addEventListener("dataavailable", (event) => (window.recordedBytes += event.data.size));
        start.apply(this, options);
    };
}"""


class Visitor:
    def __init__(self, page, address):
        self.page = page
        page.set_default_timeout(60_000)
        page.route(lambda url: url.startswith("http") and not url.startswith(address), lambda route: route.abort())
        page.goto(address)
        expect(self["examples"]).to_be_visible()

    def __getitem__(self, name):
        return self.page.locator(f"#{name}")

    def open_tab(self, title):
        self.page.get_by_role("tab", name=title).click()

    def upload(self, path, plays=True):
        if (clear := self["video"].get_by_label("Clear")).count():
            clear.click()
            expect(self["player"]).to_be_hidden()
        self["video"].locator("input[type=file]").set_input_files(path)
        expect(self["video"].get_by_label("Clear")).to_be_visible()
        if plays:
            self.expect_to_play("player")

    def record(self):
        """On a busy machine, the browser's encoder can take seconds to give its first frame."""
        self.page.evaluate(COUNT_RECORDED_BYTES)
        self["camera"].get_by_label("start recording").click()
        self.page.wait_for_function("window.recordedBytes > 30000")
        self["camera"].get_by_title("stop recording").click()

    def expect_to_play(self, name):
        self.page.wait_for_function(f"document.querySelector('#{name} video')?.videoWidth > 0")

    def choose_model(self, tab, name):
        self[f"{tab}-model"].locator("input").click()
        self.page.get_by_role("option", name=name).click()

    def field(self, name):
        return self[name].locator("textarea, input[type=text], input[type=number]")

    def rows(self, tab):
        return self[f"{tab}-table"].locator("tbody tr")

    def download(self, tab, suffix):
        with self.page.expect_download() as started:
            self[f"{tab}-files"].locator(f"a[download$='{suffix}']").click()
        return Path(started.value.path()).read_text()

    def click_frame(self, across, down):
        """At these fractions of the picture, which may not fill its element."""
        picture = self["track-frame"].locator("img")
        expect(picture).to_be_visible()
        self.page.wait_for_function("document.querySelector('#track-frame img').naturalWidth > 0")
        (width, height), box = picture.evaluate("one => [one.naturalWidth, one.naturalHeight]"), picture.bounding_box()
        scale, before = min(box["width"] / width, box["height"] / height), picture.get_attribute("src")
        x, y = box["width"] / 2 + (across - 0.5) * width * scale, box["height"] / 2 + (down - 0.5) * height * scale
        picture.click(position={"x": x, "y": y})
        expect(picture).not_to_have_attribute("src", before)
