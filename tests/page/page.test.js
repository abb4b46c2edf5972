import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { close, filesOf, folder, report, rootrank, visit } from "./browser.js";
import { deadPort, hotCard, timedOut } from "./jobs.js";

after(close);

const EXAMPLE = "examples/ascend-hang";
const example = report(EXAMPLE);
const hang = report(folder({ "job.out": timedOut({ size: 64, odd: 21 }) }));

const text = (page, selector) => page.locator(selector).first().innerText();
const selected = (page) => text(page, "#inspector > b");
const picture = (page) => page.locator("#viewport canvas").evaluate((canvas) => canvas.toDataURL());

test("the verdict and the action are on the first screen, with the root selected", () =>
  visit(example, async (page) => {
    const { summary, roots } = JSON.parse(rootrank("analyze", "--format", "json", "--lang", "en", EXAMPLE));
    assert.equal(await text(page, "h1"), summary);
    const action = await page.locator(".action").boundingBox();
    assert.ok(action.y + action.height < 900);
    assert.equal(await selected(page), `rank ${roots[0].rank}`);
    assert.match(await text(page, "#waits .root"), new RegExp(`rank ${roots[0].rank}\\b`));
    assert.ok((await page.locator("#timeline tbody tr").count()) >= 3);
  }));

test("a click on a rank tells what it was doing", () =>
  visit(hang, async (page) => {
    await page.locator("#viewport canvas").click({ position: { x: 10 + 2.5 * 38, y: 48 } });
    assert.equal(await selected(page), "rank 2");
    assert.match(await text(page, "#inspector"), /node0[^]*ALLREDUCE[^]*It waited for rank 21\./);
  }));

test("search finds ranks, ranges and hosts, and says when there is none", () =>
  visit(hang, async (page) => {
    const searches = [["40", 1, 40], ["rank 9-12, 3,10", 5, 3], ["NODE5", 8, 40], ["node", 64, 0]];
    for (const [query, count, first] of searches) {
      await page.fill("#search", query);
      assert.deepEqual([await text(page, "#found"), await selected(page)], [`Found: ${count}`, `rank ${first}`]);
    }
    await page.fill("#search", "(.*");
    assert.equal(await text(page, "#found"), "No such rank or host");
  }));

test("a node of the wait chain picks its ranks out, and a second press undoes that", () =>
  visit(hang, async (page) => {
    await page.click("#waits .branch .node");
    assert.equal(await text(page, "#found"), "Found: 63");
    const faded = await picture(page);
    await page.click("#waits .branch .node");
    assert.equal(await text(page, "#found"), "");
    assert.notEqual(await picture(page), faded);
  }));

test("the keyboard alone reaches every control and every rank", () =>
  visit(hang, async (page) => {
    const reached = new Set();
    for (let presses = 0; presses < 30; presses++) {
      await page.keyboard.press("Tab");
      reached.add(await page.evaluate(() => document.activeElement.id || document.activeElement.tagName));
    }
    for (const control of ["language", "theme", "search", "zoom-in", "viewport", "SUMMARY"]) {
      assert.ok(reached.has(control), control);
    }
    for (const key of ["/", "7", "Enter", "ArrowRight"]) await page.keyboard.press(key);
    assert.equal(await selected(page), "rank 8");
    for (const key of ["ArrowDown", "ArrowUp", "ArrowLeft"]) await page.keyboard.press(key);
    assert.equal(await selected(page), "rank 7");
    for (const key of ["End", "ArrowRight", "Escape"]) await page.keyboard.press(key);
    assert.deepEqual([await selected(page), await text(page, "#found")], ["rank 63", ""]);
  }));

test("every role has a shape of its own", () =>
  visit(hang, async (page) => {
    const outlines = await page.locator("#legend canvas").evaluateAll((canvases) =>
      canvases.map((canvas) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.filter((_, index) => index % 4 === 3).join();
      }),
    );
    assert.equal(new Set(outlines).size, 7);
  }));

test("the language switches both ways and keeps the selection", () =>
  visit(hang, async (page) => {
    await page.fill("#search", "40");
    await page.click("#language");
    assert.match(await page.title(), /^故障源头.*rank 21/);
    assert.match(await text(page, "#inspector"), /^rank 40[^]*它在等待 rank 21/);
    await page.click("#language");
    assert.match(await text(page, "#inspector"), /^rank 40[^]*It waited for rank 21/);
  }));

test("the theme follows the system until it is switched", () =>
  visit(
    hang,
    async (page) => {
      const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
      const dark = await picture(page);
      assert.ok((await red()) < 60);
      await page.click("#theme");
      assert.ok((await red()) > 200);
      assert.notEqual(await picture(page), dark);
    },
    { colorScheme: "dark" },
  ));

test("a phone needs no sideways scrolling", () =>
  visit(
    example,
    async (page) => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390),
    { viewport: { width: 390, height: 800 } },
  ));

test("without scripts, all but the map is there", () =>
  visit(
    example,
    async (page) => {
      const parts = ["h1", "#waits .root", "#evidence .quoted", ".unscripted", "#map"];
      const visible = await Promise.all(parts.map((part) => page.locator(part).first().isVisible()));
      assert.deepEqual(visible, [true, true, true, true, false]);
    },
    { javaScriptEnabled: false },
  ));

test("differing operations stand side by side", () =>
  visit(report(folder({ "job.out": timedOut({ size: 8, odd: 3, operation: "BROADCAST" }) })), async (page) => {
    assert.deepEqual(await page.locator(".operation mark").allInnerTexts(), ["ALLREDUCE", "BROADCAST"]);
    const [left, right] = await Promise.all([0, 1].map((index) => page.locator(".side").nth(index).boundingBox()));
    assert.ok(left.y === right.y && left.x < right.x);
  }));

test("a saved probe shows as a matrix", () => {
  const logs = folder({ "job.out": timedOut({ size: 64, odd: 21 }), "probe.json": deadPort({ count: 8, dead: 2 }) });
  return visit(report(logs), async (page) => {
    const count = (kind) => page.locator(`.matrix .${kind}`).count();
    assert.deepEqual(await Promise.all(["dead", "clean", "blank"].map(count)), [14, 42, 8]);
    assert.match(await text(page, "#probes"), /Nothing passes .*node2/);
  });
});

test("a slow job has a chart, with the slow period shaded", () =>
  visit(report(folder(hotCard({ count: 8, hot: 2 }))), async (page) => {
    assert.match(await text(page, "#slow figcaption"), /Card 2 .* 900 MHz/);
    const [line, band] = await Promise.all(["polyline", ".band"].map((part) => page.locator(part).boundingBox()));
    assert.ok(Math.abs(band.width / line.width - 0.5) < 0.03 && band.x > line.x);
  }));

test("settings that differ are listed with their ranks", () => {
  const setting = (rank) => `node0:${1000 + rank * 7919}:1 [${rank}] NCCL INFO NCCL_IB_TIMEOUT set by environment to ${rank === 3 ? 14 : 22}.\n`;
  const log = timedOut({ size: 8, odd: 3 }) + Array.from({ length: 8 }, (_, rank) => setting(rank)).join("");
  return visit(report(folder({ "job.out": log })), async (page) => {
    assert.match(await text(page, "#settings"), /NCCL_IB_TIMEOUT[^]*22\s+7 ranks[^]*14\s+rank 3/);
  });
});

test("evidence has its neighbours from logs, and stands alone from a digest", async () => {
  const digest = join(folder({}), "job.digest");
  rootrank("digest", EXAMPLE, "-o", digest);
  const lines = (page) => page.locator(".excerpt").first().locator(".lines div").count();
  await visit(example, async (page) => assert.ok((await lines(page)) > 1));
  await visit(report(digest), async (page) => assert.equal(await lines(page), 1));
});

test("logs with nothing in them make a page without a map", () =>
  visit(report(folder({ "notes.txt": "hello\n" })), async (page) => {
    await page.click("#language");
    await page.click("#theme");
    assert.deepEqual([await text(page, ".status"), await page.locator("#map").count()], ["无法判断", 0]);
  }));

test("markup and control characters in lines, file names and host names stay text", async () => {
  const [tag, ending] = [`"'><img src=x onerror=alert(1)>`, "</template></script><script>alert(2)</script><!--"];
  // A node's folder names its host.
  const logs = folder(
    Object.fromEntries(
      filesOf(EXAMPLE).map(([name, log]) => [
        name.replace("worker-1", `${tag}\x1b[2J\u202e`),
        log.replaceAll("\n", ` ${ending}${tag}\u202e\n`),
      ]),
    ),
  );
  await visit(report(logs), async (page) => {
    for (const language of ["en", "zh-CN"]) {
      assert.equal(await page.getAttribute("html", "lang"), language);
      await page.fill("#search", "<img");
      const all = await page.locator("#report").textContent();
      assert.ok((await text(page, "#inspector")).includes(`${tag}\\u{1b}[2J\\u{202e}`));
      assert.ok(all.includes(`${ending}${tag}\\u{202e}`) && all.includes(`[2J\\u{202e}/process_log/`));
      assert.doesNotMatch(all, /[\x00-\x09\x0b-\x1f\u202e]/);
      assert.deepEqual([await page.locator("img").count(), await page.locator("script").count()], [0, 2]);
      await page.click("#language");
    }
  });
});

test("100,000 ranks make a small page that can be searched and zoomed", async () => {
  const html = report(folder({ "job.out": timedOut({ size: 100_000, odd: 77_777 }) }));
  assert.ok(Buffer.byteLength(html) < 5_000_000);
  await visit(html, async (page) => {
    assert.equal(await selected(page), "rank 77777");
    for (let steps = 0; steps < 6; steps++) await page.click("#zoom-in");
    await page.fill("#search", "node12499");
    assert.equal(await selected(page), "rank 99992");
    // What keeps it responsive: neither the document nor the canvas grows with the job.
    assert.ok((await page.locator("*").count()) < 2000);
    assert.ok((await page.locator("#viewport canvas").boundingBox()).height <= 560);
    assert.ok(await page.locator("#viewport").evaluate((viewport) => viewport.scrollTop > 10_000));
  });
});
