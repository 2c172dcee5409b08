"""Loads a timeline with the trace engine of Chromium's DevTools, and prints each track that it makes as a JSON line.

Usage: devtools.py TIMELINE BROWSER [OPTION...]
"""

import json
import os
import pathlib
import subprocess
import sys
import time

PAGE = "devtools://devtools/bundled/models/trace/trace.js"
READ = """async (page, text) => {
    const model = (await import(page)).TraceModel.Model.createWithAllHandlers();
    await model.parse(JSON.parse(text).traceEvents);
    const { Meta, Renderer } = model.parsedTrace().data;
    const slice = ({ entry, children }) =>
        ({ name: entry.name, category: entry.cat, args: entry.args, children: children.map(slice) });
    return [...Renderer.processes].flatMap(([id, process]) => [...process.threads.values()].map((thread) => ({
        process: Meta.processNames.get(id)?.args.name,
        thread: thread.name,
        slices: [...thread.tree.roots].map(slice),
    })));
}"""

# The browser takes its protocol's messages from descriptor 3, and answers on 4. Each ends in a NUL.
connect = ["sh", "-c", 'exec "$@" --remote-debugging-pipe 3<&0 4>&1 </dev/null >&2', "sh"]
browser = subprocess.Popen(connect + sys.argv[2:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def messages():
    unread = b""
    while more := os.read(browser.stdout.fileno(), 1 << 16):
        *whole, unread = (unread + more).split(b"\0")
        yield from map(json.loads, whole)


def ask(method, session=None, **params):
    message = {"id": 1, "method": method, "params": params} | ({"sessionId": session} if session else {})
    browser.stdin.write(json.dumps(message).encode() + b"\0")
    browser.stdin.flush()
    answer = next(message for message in received if "id" in message)
    if "error" in answer or "exceptionDetails" in answer["result"]:
        sys.exit(f"{method}: {answer}")
    return answer["result"]


def evaluate(expression):
    return ask("Runtime.evaluate", session, expression=expression, awaitPromise=True, returnByValue=True)["result"]["value"]


received = messages()
target = ask("Target.createTarget", url="about:blank")["targetId"]
session = ask("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
ask("Page.navigate", session, url=PAGE)
while evaluate("location.href") != PAGE:
    time.sleep(0.05)
for track in evaluate(f"({READ})(...{json.dumps([PAGE, pathlib.Path(sys.argv[1]).read_text()])})"):
    print(json.dumps(track))
ask("Browser.close")
browser.wait()
