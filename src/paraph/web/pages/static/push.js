// The button that has this browser take push messages.
"use strict";

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.id !== "push") return;
  event.preventDefault();
  paraph.attempt(form, async () => {
    if (!window.PushManager) throw new Error(form.dataset.unsupported);
    // Safari asks only if nothing is awaited between the tap and the question.
    if ((await Notification.requestPermission()) !== "granted") throw new Error(form.dataset.declined);
    await navigator.serviceWorker.register("/push-worker.js");
    const { pushManager } = await navigator.serviceWorker.ready;
    const subscription = await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: form.dataset.key });
    const { endpoint, keys } = subscription.toJSON();
    await paraph.post("/me/devices", { endpoint, keys });
    location.assign("/me?saved");
  });
});
