"""A reader of the site in Chromium or Firefox, with a clock that the test sets.

Playwright drives only its own build of Firefox, so the stock one is spoken to in WebDriver BiDi.
"""

import json
import re
import subprocess
from itertools import count

import pandas as pd
from stack import wait_until
from websockets.sync.client import connect

# The time stands still until `pass(ms)` moves it, and runs once each timer that would have run.
CLOCK = """() => {
    const timers = [], set = setInterval;
    const started = %d;
    Date.now = () => started + Number(sessionStorage.getItem(started));
    window.setInterval = (run, ms) => (ms < 5000 ? set(run, ms) : timers.push({ run, ms }));
    window.pass = (ms) => {
        sessionStorage.setItem(started, Date.now() - started + ms);
        timers.filter((timer) => timer.ms <= ms).forEach((timer) => timer.run());
    };
}"""
FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
}
KEYS = {"Tab": "\ue004", "Enter": "\ue007", "End": "\ue010", "Home": "\ue011"}
KEYS |= {"ArrowLeft": "\ue012", "ArrowUp": "\ue013", "ArrowRight": "\ue014"}


class Reader:
    """One tab. Subclasses give `goto`, `js`, `point`, `keys`, `problems` and `close`."""

    def open(self, url):
        self.goto("about:blank")
        self.goto(url)
        return self.drawn()

    def drawn(self):
        self.until("document.body?.dataset.drawn === 'yes' && !window.leaving")
        assert not self.problems
        return self

    def until(self, condition):
        def holds():
            assert not self.problems
            try:
                return self.js(condition)
            except Exception as error:  # the page is between two loads
                if not re.search("destroyed|navigat|no such|unknown error", str(error), re.I):
                    raise

        return wait_until(holds, 40, pause=0.05)

    def reload(self):
        self.js("window.leaving = true, setTimeout(() => location.reload()), null")
        return self.drawn()

    def wait(self, **time):
        self.js(f"pass({pd.Timedelta(**time).total_seconds() * 1000})")

    def texts(self, selector):
        """Of the elements that can be seen."""
        shown = f"[...document.querySelectorAll({selector!r})].filter((e) => e.checkVisibility())"
        return [" ".join(text.split()) for text in self.js(f"{shown}.map((e) => e.innerText)")]

    def text(self, selector):
        return " ".join(self.texts(selector))

    def rows(self, selector):
        rows = f"[...document.querySelectorAll({selector + ' tbody tr'!r})]"
        return self.js(f"{rows}.map((row) => [...row.cells].map((c) => c.textContent.trim()))")

    def on(self, selector, expression):
        return self.js(f"((e) => {expression})(document.querySelector({selector!r}))")

    def press(self, selector, across=0.5):
        """With a finger on a phone, else with the mouse."""
        self.on(selector, "e.scrollIntoView({ block: 'center' })")
        box = self.on(selector, "e.getBoundingClientRect().toJSON()")
        self.point(box["x"] + across * box["width"], box["y"] + box["height"] / 2)

    def press_map(self, selector, lat, lon):
        self.on(selector, "e.scrollIntoView({ block: 'center' })")
        pixel = f"""{{
            const view = Bokeh.index.roots.find((root) => e.contains(root.el));
            const {{ x, y }} = view.el.getBoundingClientRect();
            return [x + view.frame.x_scale.compute({lon}), y + view.frame.y_scale.compute({lat})];
        }}"""
        self.point(*self.on(selector, pixel))

    def type(self, selector, *keys):
        """Named keys are pressed; other text is typed in the place of what the field held."""
        self.on(selector, "(e.focus(), e.type === 'text' && e.select(), null)")
        self.keys([key for text in keys for key in ([text] if text in KEYS else text)])


def _clock(now):
    return CLOCK % (pd.Timestamp(now, tz="UTC").timestamp() * 1000)


class ChromiumReader(Reader):
    def __init__(self, browser, width, now):
        self.touch, self.problems = width < 500, []
        size = {"width": width, "height": 800}
        self.context = browser.new_context(viewport=size, has_touch=self.touch)
        self.context.add_init_script(f"location.protocol === 'about:' || ({_clock(now)})()")
        self.page = self.context.new_page()
        self.page.on("console", lambda m: m.type == "error" and self.problems.append(m.text))
        self.page.on("pageerror", lambda error: self.problems.append(error.stack))
        self.goto, self.js, self.close = self.page.goto, self.page.evaluate, self.context.close

    def point(self, x, y):
        (self.page.touchscreen.tap if self.touch else self.page.mouse.click)(x, y)

    def keys(self, keys):
        for key in keys:
            (self.page.keyboard.press if key in KEYS else self.page.keyboard.type)(key)


class Firefox:
    def __init__(self, program, profile):
        lines = (
            f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in FIREFOX_OFFLINE.items()
        )
        (profile / "user.js").write_text("\n".join(lines))
        options = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile]
        self.log, self.ids, self.problems = profile / "log", count(1), []
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, *options], stdout=log, stderr=log)

    def __enter__(self):
        try:
            said = wait_until(lambda: re.search(r"ws://\S+", self.log.read_text()), 120, 0.1)
            self.socket = connect(f"{said[0]}/session", max_size=None, proxy=None).__enter__()
            self.send("session.new", capabilities={})
            self.send("session.subscribe", events=["log.entryAdded"])
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.socket.close()
        self.process.terminate()
        self.process.wait()

    def send(self, method, **params):
        number = next(self.ids)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120))).get("id") != number:
            if reply.get("params", {}).get("level") == "error":
                self.problems.append(reply["params"]["text"])
        if reply["type"] == "error":
            raise RuntimeError(f"{method}: {reply['error']}: {reply['message']}")
        return reply["result"]


class FirefoxReader(Reader):
    def __init__(self, firefox, width, now):
        self.send, self.touch, self.problems = firefox.send, width < 500, firefox.problems
        self.problems.clear()
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        size = {"width": width, "height": 800}
        self.send("browsingContext.setViewport", context=self.tab, viewport=size)
        clock = f"() => location.protocol === 'about:' || ({_clock(now)})()"
        self.send("script.addPreloadScript", functionDeclaration=clock, contexts=[self.tab])

    def goto(self, url):
        self.send("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def js(self, expression):
        reply = self.send(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self.tab},
            awaitPromise=False,
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def point(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        kind = "touch" if self.touch else "mouse"
        self._perform(type="pointer", id=kind, parameters={"pointerType": kind}, actions=steps)

    def keys(self, keys):
        values = [KEYS.get(key, key) for key in keys]
        steps = [{"type": kind, "value": key} for key in values for kind in ("keyDown", "keyUp")]
        self._perform(type="key", id="keyboard", actions=steps)

    def _perform(self, **source):
        self.send("input.performActions", context=self.tab, actions=[source])

    def close(self):
        self.send("browsingContext.close", context=self.tab)
