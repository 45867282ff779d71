"""The web page in Chromium, as a user meets it: by what it says, its labels and its pixels."""

import contextlib
import ctypes
import socket
import threading
import time

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, ElementNotInteractableException, StaleElementReferenceException
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.keys import Keys

from api_rig import serve
from rig import ROOT, until

HOUR, DAY = 3600, 86400
WIDE, NARROW = (1280, 900), (390, 760)
CLONE_NEWNET = 0x40000000

FIND = """return [...document.querySelectorAll(arguments[1])].find(found => found.checkVisibility({visibilityProperty: true})
    && (found.getAttribute('aria-label') === arguments[0] || found.innerText.trim().startsWith(arguments[0])))"""
AIM = """window.wasHit = false;
    arguments[0].addEventListener('click', () => { wasHit = true; }, {once: true});
    arguments[0].scrollIntoView({block: 'nearest'})"""
PIXELS = """const [canvas, share, names] = arguments, pen = canvas.getContext('2d'), style = getComputedStyle(canvas);
    const colours = Object.fromEntries(names.map(name => [style.getPropertyValue(`--${name}`), name])), counts = {};
    const {data} = pen.getImageData(Math.round(share * canvas.width), 0, 1, canvas.height);
    for (let at = 0; at < data.length; at += 4) {
        const name = colours[`#${[...data.slice(at, at + 3)].map(byte => byte.toString(16).padStart(2, '0')).join('')}`];
        if (name) counts[name] = (counts[name] ?? 0) + 4 / data.length;
    }
    return counts;"""
COLOURS = "free past unknown reserved jobs foreign restricted down confirmed running maintenance degraded finished".split()


def open_browser(folder):
    options = webdriver.ChromeOptions()
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
                 "--disable-sync", "--disable-gpu", "--no-first-run", "--no-proxy-server", "--lang=en-US", "--window-size=1400,1100",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={folder}"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options)


def served(site):
    """Starts the site, with the page at alpha."""
    serve(site.alpha)
    return site.start()


def midnight(days):
    """In UTC, that many days from today."""
    return (int(time.time()) // DAY + days) * DAY


class Page:
    def __init__(self, browser):
        self.browser, self.url = browser, None
        browser.execute_cdp_cmd("Network.clearBrowserCookies", {})
        browser.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "UTC"})
        self.look()

    def finish(self):
        print(self.text())
        self.js("if (location.protocol === 'http:') localStorage.clear()")
        self.browser.get("about:blank")
        faults = [line["message"] for line in self.browser.get_log("browser") if line["source"] != "network"]
        assert not faults, faults

    def look(self, size=WIDE, scheme="light"):
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def open(self, peer, user=None, port=None):
        self.url = f"http://127.0.0.1:{port or peer.port}/"
        self.browser.get("about:blank")
        self.browser.get(self.url + (f"#token={peer('token', '--user', user)['token']}" if user else ""))
        if user:
            self.shows(f"Signed in as {user}", "header")
        self.shows(" in view", "#list")
        return self

    def go(self, place):
        self.js("location.hash = arguments[0]", place)

    def js(self, code, *arguments):
        return self.browser.execute_script(code, *arguments)

    def text(self, selector="body"):
        return self.js("return [...document.querySelectorAll(arguments[0])].map(found => found.innerText).join('\\n')", selector)

    def shows(self, words, selector="body"):
        return until(lambda: words in (text := self.text(selector)) and text, f"{selector} to show '{words}'")

    def hides(self, words, selector="body"):
        until(lambda: words not in self.text(selector), f"{selector} not to show '{words}'")

    def rows(self, name):
        return self.js("return [...document.querySelectorAll(arguments[0])].map(row => [...row.cells].map(cell => cell.innerText))",
                       f"table[aria-label='{name}'] tbody tr")

    def one(self, selector):
        return until(lambda: self.js("return document.querySelector(arguments[0])", selector), selector)

    def control(self, words, within="body"):
        return until(lambda: self.js(FIND, words, f"{within} :is(a, button, summary, label.box)"), f"a control '{words}'")

    def click(self, words, within="body"):
        """A redraw can move the control between the driver's aiming and its click, which then misses without an error."""
        def attempt():
            with contextlib.suppress(StaleElementReferenceException, ElementClickInterceptedException, ElementNotInteractableException):
                control = self.control(words, within)
                self.js(AIM, control)
                control.click()
                return self.js("return wasHit")
        until(attempt, f"a click on '{words}'")

    def choose(self, selector, value):
        """For lists, dates and times, whose keys differ between browsers' languages."""
        self.js("arguments[0].value = arguments[1]; for (const type of ['input', 'change']) arguments[0].dispatchEvent(new Event(type))",
                self.one(selector), value)

    def fill(self, **fields):
        for name, value in fields.items():
            if name == "start":
                self.choose("#field-start", time.strftime("%Y-%m-%dT%H:%M", time.gmtime(value)))
            else:
                self.one(f"#field-{name}").send_keys(Keys.CONTROL, "a", Keys.NULL, str(value))

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def is_in_view(self, selector):
        """Whether its top left corner is on the screen, with nothing over it."""
        return self.js("const box = arguments[0].getBoundingClientRect(); return arguments[0].contains(document.elementFromPoint(box.x + 4, box.y + 4))",
                       self.one(selector))

    def show_day(self, day, zooms=2):
        """Moves the timeline to that midnight. With two zooms it is 42 hours wide."""
        for _ in range(zooms):
            self.click("Zoom in")
        self.choose("input[type=date]", time.strftime("%Y-%m-%d", time.gmtime(day)))
        self.one("#timeline[aria-busy=false]")
        self.span = 7 * DAY / 2 ** zooms
        self.start = day - self.span / 20

    def canvas(self, lane):
        return self.one(f".lane[aria-label='{lane}'] canvas")

    def place(self, lane, moment, height):
        box = self.js("arguments[0].scrollIntoView({block: 'nearest'}); return arguments[0].getBoundingClientRect()", self.canvas(lane))
        return round(box["x"] + (moment - self.start) / self.span * box["width"]), round(box["bottom"] - height * box["height"])

    def mouse(self, first, last=None, presses=True):
        """Clicks at a place, drags from it to another, or only points at it."""
        actions = ActionBuilder(self.browser, duration=0)
        actions.pointer_action.move_to_location(*first)
        if presses:
            actions.pointer_action.pointer_down().move_to_location(*last or first).pointer_up()
        actions.perform()

    def numbers(self, lane, moment):
        """What the lane says while the mouse points at the moment."""
        self.mouse(self.place(lane, moment, 0.5), presses=False)
        return self.text(f".lane[aria-label='{lane}'] .numbers")

    def colours(self, lane, moment):
        """How much of the lane's height has each colour at that moment. Lines, letters and stripes have none."""
        return self.js(PIXELS, self.canvas(lane), (moment - self.start) / self.span, COLOURS)

    def check_access(self):
        """axe-core finds no fault, and nothing sticks out sideways."""
        if not self.js("return 'axe' in window"):
            self.js((ROOT / "node_modules/axe-core/axe.min.js").read_text())
        violations = self.browser.execute_async_script("axe.run({resultTypes: ['violations']}).then(result => arguments[0](result.violations))")
        faults = [(found["id"], [node["html"] for node in found["nodes"]]) for found in violations if found["impact"] in ("serious", "critical")]
        assert not faults, faults
        assert self.js("return [document.documentElement, document.getElementById('panel')].every(part => !part || part.scrollWidth <= part.clientWidth)")


class Relay:
    """Passes connections on to a port on loopback, which may be that of the host whose first process is `pid`.
    It loses the answers to the next `losses` changes, once the server has given them."""

    def __init__(self, port, pid=None):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.target, self.pid, self.losses = self.listener.getsockname()[1], port, pid, 0
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def accept(self):
        if self.pid:
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) == 0
        with contextlib.suppress(OSError):
            while True:
                client, server, state = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.target)), {}
                for ends in (client, server, True), (server, client, False):
                    threading.Thread(target=self.copy, args=[*ends, state], daemon=True).start()

    def copy(self, source, target, is_request, state):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if is_request and b"idempotency-key" in data.lower() and self.losses:
                    self.losses, state["loses"] = self.losses - 1, True
                if not is_request and state.get("loses"):
                    break
                target.sendall(data)
        with contextlib.suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
