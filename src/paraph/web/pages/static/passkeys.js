// Passkey ceremonies: logging in, enrolling, vouching for a further key, and signing.
"use strict";

const passkeys = (() => {
  const words = document.currentScript.dataset;
  const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));
  const encode = (data) =>
    btoa(String.fromCharCode(...new Uint8Array(data))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const withIds = (list) => list.map((each) => ({ ...each, id: decode(each.id) }));

  async function ceremony(kind, options) {
    if (!window.PublicKeyCredential) throw new Error(words.unsupported);
    try {
      return await navigator.credentials[kind]({ publicKey: { ...options, challenge: decode(options.challenge) } });
    } catch (error) {
      const known = { InvalidStateError: words.duplicate, SecurityError: words.unsupported };
      throw new Error(known[error.name] ?? words.declined);
    }
  }

  async function sign(options) {
    const { id, response } = await ceremony("get", { ...options, allowCredentials: withIds(options.allowCredentials) });
    return {
      key: id,
      value: encode(response.signature),
      authenticator_data: encode(response.authenticatorData),
      client_data: encode(response.clientDataJSON),
    };
  }

  async function create(options) {
    const user = { ...options.user, id: decode(options.user.id) };
    const excludeCredentials = withIds(options.excludeCredentials);
    const { id, type, response } = await ceremony("create", { ...options, user, excludeCredentials });
    const { clientDataJSON, attestationObject } = response;
    return { id, rawId: id, type, response: { clientDataJSON: encode(clientDataJSON), attestationObject: encode(attestationObject) } };
  }

  const forms = {
    async login(form) {
      const { challenge, options } = await paraph.post("/login/challenge");
      await paraph.post("/login", { challenge, signature: await sign(options) });
      location.replace(form.dataset.next);
    },
    async enrol(form) {
      const { challenge, options } = await paraph.post(`${location.pathname}/challenge`);
      await paraph.post(location.pathname, {
        challenge,
        credential: await create(options),
        label: form.elements.label.value,
        language: document.documentElement.lang,
        zone: Intl.DateTimeFormat().resolvedOptions().timeZone ?? "",
      });
      location.replace(form.dataset.next);
    },
    async vouch(form) {
      const { challenge, options } = await paraph.post("/me/keys/challenge");
      const { html } = await paraph.post("/me/keys", { challenge, signature: await sign(options) });
      const notice = paraph.parse(html).body.firstElementChild;
      form.replaceWith(notice);
      notice.tabIndex = -1;
      notice.focus();
    },
  };

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!Object.hasOwn(forms, form.id)) return;
    event.preventDefault();
    paraph.attempt(form, () => forms[form.id](form));
  });

  return { sign };
})();
