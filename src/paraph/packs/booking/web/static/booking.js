// The calendar: it opens at now, and a tap on a free slot shows what it would book.
"use strict";

(() => {
  const diary = document.querySelector(".diary");
  if (!diary) return;

  const bring = (target, axis) => {
    if (!target) return;
    const [outer, inner] = [diary, target].map((each) => each.getBoundingClientRect());
    if (axis === "x") diary.scrollLeft += inner.left + inner.width / 2 - outer.left - outer.width / 2;
    else diary.scrollTop += inner.top - outer.top - diary.querySelector("thead").offsetHeight - margin;
  };
  const latest = diary.querySelector(".latest");
  const now = latest ?? diary.querySelector(".now line");
  const margin = now ? 72 : 0;
  bring(now ?? diary.querySelector(".morning"), "y");
  bring(latest ?? diary.querySelector("[aria-current]"), "x");

  document.querySelector("[data-submits]").addEventListener("change", ({ target, currentTarget: form }) => {
    // A date that is being typed is valid long before it is finished, so typing ends with Enter.
    if (!typing || target.type !== "date") form.requestSubmit();
  });
  let typing = false;
  document.addEventListener("keydown", () => (typing = true));
  document.addEventListener("pointerdown", () => (typing = false));

  const picked = document.getElementById("picked");
  document.addEventListener("click", async (event) => {
    if (event.target === picked || event.target.closest("#picked [data-close]")) {
      event.preventDefault();
      return picked.close();
    }
    const link = event.target.closest("[data-slot]");
    if (!link) return;
    event.preventDefault();
    try {
      const page = paraph.parse(await (await paraph.request(link.href)).text());
      picked.replaceChildren(page.getElementById("slot"));
      picked.showModal();
    } catch {
      location.assign(link.href); // That page says what is wrong.
    }
  });

  // Nothing on the server changes as time passes, but the line and the free slots do.
  setInterval(() => document.hidden || paraph.refresh().catch(() => {}), 60_000);
})();
