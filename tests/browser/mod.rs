//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use spillbench::apt;
use tempfile::TempDir;

const FLAGS: [&str; 12] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--log-level=3",
    "--window-size=1366,900",
    "--remote-debugging-pipe",
];

/// The one on PATH, or else Debian's, fetched into the cache.
fn chromium() -> Command {
    if let Ok(program) = which::which("chromium") {
        return Command::new(program);
    }
    let context = crate::common::context();
    let packages = ["chromium", "fonts-dejavu-core"];
    let fill = |root: &_| {
        apt::unpack_packages(context, &packages, true, root)?;
        // A machine without a browser may have no fonts either, and then no text has a size.
        let fonts = r#"<fontconfig><dir prefix="relative">usr/share/fonts</dir></fontconfig>"#;
        std::fs::write(root.join("fonts.conf"), fonts).unwrap();
        Ok(())
    };
    let root = context.cache.folder("tools/chromium", fill).unwrap();
    let chromium = apt::program(&root, "usr/lib/chromium/chromium");
    chromium.env("FONTCONFIG_FILE", root.join("fonts.conf")).command()
}

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Option<String>,
    calls: u64,
    events: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = chromium();
        command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        // SAFETY: geteuid and dup2 touch no memory, and dup2 may be called after a fork.
        unsafe {
            command.args((libc::geteuid() == 0).then_some("--no-sandbox"));
            command.pre_exec(|| {
                // Chromium reads descriptor 3 and writes 4.
                libc::dup2(0, 3);
                libc::dup2(1, 4);
                Ok(())
            });
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, replies, session: None, calls: 0, events: Vec::new(), _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        let session = browser.call("Target.attachToTarget", attach);
        browser.session = session["sessionId"].as_str().map(String::from);
        for domain in ["Page", "Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        assert_eq!(message.pop(), Some(0), "Chromium stopped");
        serde_json::from_slice(&message).unwrap()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.as_str().into();
        }
        self.child.stdin.as_mut().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// Loads a page afresh, as someone who was sent the link would.
    pub fn open(&mut self, url: &str) {
        for url in ["about:blank", url] {
            let loader = self.call("Page.navigate", json!({"url": url}))["loaderId"].take();
            self.call("Page.setLifecycleEventsEnabled", json!({"enabled": true}));
            let loaded = |event: &Value| {
                event["params"]["name"] == "load" && event["params"]["loaderId"] == loader
            };
            while !self.events.iter().any(loaded) {
                let event = self.receive();
                self.events.push(event);
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let request = json!({"expression": expression, "returnByValue": true});
        let mut reply = self.call("Runtime.evaluate", request);
        assert!(reply["exceptionDetails"].is_null(), "{expression}: {reply}");
        reply["result"]["value"].take()
    }

    /// The text of each visible element that matches.
    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts =
            format!("{all}.filter(e => e.checkVisibility()).map(e => e.textContent.trim())");
        serde_json::from_value(self.evaluate(&texts)).unwrap()
    }

    /// Clicks with the mouse on the first visible match, so that what is covered cannot be clicked.
    pub fn click(&mut self, selector: &str) {
        let mut mouse = self.evaluate(&format!(
            "{{ const e = [...document.querySelectorAll({})].find(e => e.checkVisibility());
                e.scrollIntoView({{block: 'center'}});
                const box = e.getBoundingClientRect();
                ({{x: box.x + box.width / 2, y: box.y + box.height / 2, button: 'left', clickCount: 1}}) }}",
            json!(selector)
        ));
        for kind in ["mousePressed", "mouseReleased"] {
            mouse["type"] = kind.into();
            self.call("Input.dispatchMouseEvent", mouse.clone());
        }
    }

    pub fn type_in(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn select(&mut self, name: &str, value: &str) {
        self.evaluate(&format!(
            "{{ const e = document.querySelector('select[name={name}]'); e.value = {};
                e.dispatchEvent(new Event('input', {{bubbles: true}})) }}",
            json!(value)
        ));
    }

    /// Console messages, uncaught errors, and requests for anything but the page itself.
    pub fn complaints(&self) -> Vec<String> {
        let complains = |event: &&Value| match event["method"].as_str().unwrap_or_default() {
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" => true,
            "Network.requestWillBeSent" => event["params"]["type"] != "Document",
            _ => false,
        };
        self.events.iter().filter(complains).map(Value::to_string).collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium and its helpers exit when the pipe closes.
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
