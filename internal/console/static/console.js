// Fetches the console's pages, sends their forms, asks passkeys to sign, and keeps pages fresh.
// What comes from the gateway is only ever set as text, or taken whole from a page that it has rendered.

/** @typedef {{challenge: string, credentials: string[]}} Prompt */
/** @typedef {Prompt & {algorithms: PublicKeyCredentialParameters[], userId: string, userName: string}} CreationPrompt */

const tokenMark = "#token=";
if (location.hash.startsWith(tokenMark)) {
  localStorage.setItem("writ-token", location.hash.slice(tokenMark.length));
  history.replaceState(null, "", location.pathname + location.search);
}

// No request gets anything without the token. With a wrong one, it is sent to sign in.
const tokenHeader = "X-Writ-Token";
// It is read once, so that a page acts as the person whom it shows, or not at all.
const token = localStorage.getItem("writ-token") || "none";
const withToken = () => ({ headers: { [tokenHeader]: token } });

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} within
 * @returns {T[]}
 */
function all(selector, type, within = document) {
  return [...within.querySelectorAll(selector)].flatMap((element) => (element instanceof type ? [element] : []));
}

// Opening a page

// The request is synchronous, so that the browser finds the page whole when it goes to a fragment or restores the scroll position.
function openPage() {
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader(tokenHeader, token);
  request.send();
  if (new URL(request.responseURL).pathname !== location.pathname) return location.replace(request.responseURL);
  if (request.getResponseHeader("Content-Type")?.startsWith("text/html")) {
    const page = new DOMParser().parseFromString(request.responseText, "text/html");
    document.title = page.title;
    document.body.replaceWith(page.body);
    return;
  }
  const text = document.createElement("pre");
  text.textContent = request.responseText;
  Object.assign(text.style, { margin: "16px", whiteSpace: "pre-wrap" });
  document.title = location.pathname.split("/").slice(-2).join(" ") + " · Writ";
  document.body.replaceChildren(text);
}

for (const note of all("#opening", HTMLElement)) {
  try {
    openPage();
  } catch {
    note.textContent = "The gateway did not answer. Reload to try again.";
  }
}

const signedIn = document.body.classList.contains("signed-in");

// Somebody has signed in in another tab.
addEventListener("storage", (event) => signedIn && event.key === "writ-token" && event.newValue && location.reload());

// The second half of a double click must not reach a button that has only just come under the pointer.
let settled = 0;
function settle() {
  document.body.classList.add("settling");
  clearTimeout(settled);
  settled = setTimeout(() => document.body.classList.remove("settling"), 500);
}

if (sessionStorage.getItem("writ-sent")) settle();
sessionStorage.removeItem("writ-sent");

/** @param {string} url */
async function download(url) {
  const response = await fetch(url, withToken());
  const name = response.headers.get("Content-Disposition")?.match(/filename="(.+)"/)?.[1];
  if (!name) return location.assign(url); // which shows why not
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()), download: name });
  link.click();
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest('a[href$="/receipt"], a[data-download]');
  if (!(link instanceof HTMLAnchorElement)) return;
  event.preventDefault();
  download(link.href).catch(() => location.assign(link.href));
});

// Forms

/**
 * @template T
 * @param {string} url
 * @param {URLSearchParams} fields
 * @returns {Promise<T>}
 */
async function post(url, fields) {
  const response = await fetch(url, { ...withToken(), method: "POST", body: fields }).catch(() => {
    throw new Error("The gateway did not answer. Reload to see where things stand.");
  });
  if (response.status === 401 && signedIn) {
    location.assign("/console/sign-in?next=" + encodeURIComponent(location.pathname + location.search));
  }
  const answer = await response.json().catch(() => ({ error: `The gateway answered with status ${response.status}.` }));
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {string} text */
const decode = (text) => Uint8Array.from(atob(text.replaceAll("-", "+").replaceAll("_", "/")), (c) => c.charCodeAt(0));

/** @param {ArrayBuffer} bytes */
const encode = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes))).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");

/** @type {(prompt: Prompt) => PublicKeyCredentialDescriptor[]} */
const descriptors = (prompt) => prompt.credentials.map((id) => ({ type: "public-key", id: decode(id) }));

/** @param {Prompt} prompt */
async function sign(prompt) {
  const publicKey = { challenge: decode(prompt.challenge), allowCredentials: descriptors(prompt) };
  const credential = await navigator.credentials.get({ publicKey: { ...publicKey, userVerification: "required" } });
  if (!(credential instanceof PublicKeyCredential && credential.response instanceof AuthenticatorAssertionResponse)) {
    throw new Error("The browser gave no signature.");
  }
  const { clientDataJSON, authenticatorData, signature } = credential.response;
  const response = { clientDataJSON: encode(clientDataJSON), authenticatorData: encode(authenticatorData), signature: encode(signature) };
  return JSON.stringify({ id: credential.id, response });
}

/** @param {CreationPrompt} prompt */
async function create(prompt) {
  const credential = await navigator.credentials.create({
    publicKey: {
      rp: { name: "Writ" },
      user: { id: decode(prompt.userId), name: prompt.userName, displayName: prompt.userName },
      challenge: decode(prompt.challenge),
      pubKeyCredParams: prompt.algorithms,
      excludeCredentials: descriptors(prompt),
      authenticatorSelection: { residentKey: "required", userVerification: "required" },
    },
  });
  if (!(credential instanceof PublicKeyCredential && credential.response instanceof AuthenticatorAttestationResponse)) {
    throw new Error("The browser made no passkey.");
  }
  const response = { clientDataJSON: encode(credential.response.clientDataJSON), attestationObject: encode(credential.response.attestationObject) };
  return JSON.stringify({ id: credential.id, rawId: credential.id, type: credential.type, response });
}

/** @type {Record<string, string | undefined>} */
const passkeyFaults = {
  NotAllowedError: "No passkey was used: the request was cancelled or timed out, or this device has none for Writ.",
  InvalidStateError: "This device already holds a passkey for this role here. Sign in with that one, or use another device.",
  SecurityError: "Passkeys need HTTPS and a host name, or localhost. They do not work at this address.",
};

/**
 * @param {HTMLElement} place
 * @param {unknown} fault
 */
function complain(place, fault) {
  const note = place.querySelector(".fault") ?? place.appendChild(document.createElement("p"));
  note.className = "fault";
  note.role = "alert";
  note.textContent = fault instanceof Error ? (passkeyFaults[fault.name] ?? fault.message) : String(fault);
  note.scrollIntoView({ block: "nearest" });
}

// A live update may bring in a new plan just before a click that was meant for the old one.
/** @type {(within: ParentNode, state?: string) => (string | undefined)[]} */
const plansIn = (within, state = "") => all("[data-plan]" + state, HTMLElement, within).map((input) => input.dataset.plan);
const plansOpened = plansIn(document);

/** @type {(form: HTMLFormElement, button?: HTMLElement | null) => URLSearchParams} */
const fieldsOf = (form, button) => new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const fields = fieldsOf(form, button);
  if (plansIn(form, ":is([type=hidden], :checked)").some((plan) => !plansOpened.includes(plan))) {
    throw new Error("This action changed while the page was open. Reload the page, and read it again.");
  }
  const { signs, creates } = form.dataset;
  if ((signs || creates) && !window.PublicKeyCredential) throw new DOMException("", "SecurityError");
  if (signs) fields.set("signature", await sign(await post(signs, fields)));
  if (creates) fields.set("credential", await create(await post(creates, fields)));
  /** @type {{location: string}} */
  const answer = await post(button?.getAttribute("formaction") ?? form.action, fields);
  if (signedIn) sessionStorage.setItem("writ-sent", "true");
  location.assign(answer.location);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (document.querySelector(".settling, form[aria-busy]") || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  form.ariaBusy = "true";
  form.querySelector(".fault")?.remove();
  try {
    await send(form, event.submitter);
  } catch (fault) {
    complain(form, fault);
    form.ariaBusy = null;
    await catchUp(); // with what was held back while the form was busy
    if (!form.isConnected) complain(all(".heading", HTMLElement)[0], fault);
  }
});

// Some forms say what they would do as they are filled in.
async function describeForms() {
  for (const count of all("#ticked", HTMLElement)) count.textContent = String(plansIn(document, ":checked").length);
  for (const form of all("details[open] form[data-covers]", HTMLFormElement)) {
    const asked = fieldsOf(form);
    /** @type {{words: string}} */
    const answer = await post(form.dataset.covers ?? "", asked).catch((/** @type {Error} */ fault) => ({ words: fault.message }));
    if (String(asked) === String(fieldsOf(form))) all("#coverage", HTMLElement, form)[0].textContent = answer.words;
  }
}

document.addEventListener("input", describeForms);
document.addEventListener("toggle", describeForms, true);

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element && event.target.closest('a[href="#reason"]'))) return;
  event.preventDefault();
  all("#rejecting", HTMLDetailsElement)[0].open = true;
  all("#reason", HTMLElement)[0].focus();
  all("#reject", HTMLElement)[0].scrollIntoView({ block: "nearest" });
});

// Enrolment

/** @param {HTMLFormElement} form */
async function prepareEnrolment(form) {
  const secret = location.hash.slice(1);
  /** @type {{principal?: string, role: string}} */
  const invitation = await post("/console/enrol/invitation", new URLSearchParams({ secret }));
  const [name] = all("#name", HTMLInputElement);
  all("#secret", HTMLInputElement)[0].value = secret;
  all("#role", HTMLElement)[0].textContent = invitation.role;
  name.value = invitation.principal ?? "";
  name.readOnly = Boolean(invitation.principal);
  all("fieldset", HTMLFieldSetElement, form)[0].hidden = false;
  (name.readOnly ? all("button", HTMLElement, form)[0] : name).focus();
}

for (const form of all("form#enrol", HTMLFormElement)) {
  prepareEnrolment(form).catch((fault) => complain(form, fault));
  addEventListener("hashchange", () => location.reload());
}

// Times

const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const exact = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

/** @param {Date} date */
function fromNow(date) {
  const minutes = (date.getTime() - Date.now()) / 60_000;
  if (Math.abs(minutes) < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  if (Math.abs(minutes) < 90) return relative.format(Math.round(minutes), "minute");
  if (Math.abs(minutes) < 36 * 60) return relative.format(Math.round(minutes / 60), "hour");
  return relative.format(Math.round(minutes / (24 * 60)), "day");
}

function tellTimes() {
  for (const time of all("time", HTMLTimeElement)) {
    const date = new Date(time.dateTime);
    time.title = exact.format(date);
    time.textContent = time.className === "relative" ? fromNow(date) : time.title;
  }
}

tellTimes();
setInterval(tellTimes, 20_000);

// Live updates

/** @param {Element | null} element */
const isField = (element) => element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement || element instanceof HTMLSelectElement;

/**
 * Carries over what a person has opened, typed or put the focus on. Those elements have ids.
 * @param {HTMLElement} stale
 * @param {HTMLElement} fresh
 */
function replaceKeepingInput(stale, fresh) {
  const focused = document.activeElement?.id;
  stale.replaceWith(fresh);
  for (const old of all("[id]", HTMLElement, stale)) {
    const now = document.getElementById(old.id);
    if (old instanceof HTMLDetailsElement && now instanceof HTMLDetailsElement) now.open = old.open;
    else if (old instanceof HTMLInputElement && now instanceof HTMLInputElement && ["checkbox", "radio"].includes(old.type)) now.checked = old.checked;
    else if (isField(old) && isField(now)) now.value = old.value;
  }
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// Each button's place on the screen, with what it would act on.
const buttonPlaces = () =>
  all("form[method=post] button", HTMLButtonElement).map((button) => {
    const hidden = all("[type=hidden]", HTMLInputElement, button.form ?? button).map((input) => input.value);
    return [button.getBoundingClientRect().top, button.form?.action, ...hidden].join();
  });

async function refresh() {
  const response = await fetch(location.href, withToken());
  if (response.redirected) return location.reload();
  describeForms();
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const [stale] = all("main", HTMLElement), [fresh] = all("main", HTMLElement, page);
  // A form that is being sent stays, so that its answer has somewhere to go.
  if (!response.ok || !fresh || stale.dataset.version === fresh.dataset.version || stale.querySelector("form[aria-busy]")) return;
  const places = buttonPlaces();
  replaceKeepingInput(stale, fresh);
  tellTimes();
  if (buttonPlaces().some((place) => !places.includes(place))) settle();
}

let refreshing = Promise.resolve(), queued = false;

// One more look serves all the changes that come during a look.
function catchUp() {
  if (signedIn && !queued) {
    queued = true;
    refreshing = refreshing
      .then(() => {
        queued = false;
        return refresh();
      })
      .catch(() => {}); // the stream says if the gateway is gone
  }
  return refreshing;
}

/** @param {string} waiting */
function showWaiting(waiting) {
  const [badge] = all("#waiting", HTMLElement);
  badge.textContent = waiting;
  badge.hidden = waiting === "0";
  document.title = (badge.hidden ? "" : `(${waiting}) `) + document.title.replace(/^\(\S+\) /, "");
}

/**
 * Reads the stream of events until it ends. An EventSource could not send the token.
 * @param {string} url
 * @param {AbortSignal} signal
 */
async function listen(url, signal) {
  const response = await fetch(url, { ...withToken(), signal });
  if (!response.ok || !response.body) throw new Error("The gateway gave no stream.");
  document.body.dataset.link = "up";
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = "", next = await reader.read(); !next.done; next = await reader.read()) {
    const events = (unread + next.value).split("\n\n");
    unread = events.pop() ?? "";
    for (const event of events) {
      if (event.startsWith("event: ended")) return location.reload();
      if (!event.startsWith("data: ")) continue;
      showWaiting(event.slice("data: ".length));
      catchUp();
    }
  }
  throw new Error("The stream has ended.");
}

let stream = new AbortController();

// A browser allows six connections to a gateway, so in the background only an inbox keeps its own.
function follow() {
  const { events } = document.body.dataset;
  stream.abort();
  if (document.hidden && events !== "inbox") return;
  const { signal } = (stream = new AbortController());
  listen("/console/events?" + events, signal).catch(() => {
    if (signal.aborted) return;
    document.body.dataset.link = "down";
    setTimeout(() => signal.aborted || follow(), 2000);
  });
}

if (signedIn) {
  follow();
  // The stream tells only of actions and missions. A list that is open would close if it were replaced.
  setInterval(() => document.hidden || document.activeElement instanceof HTMLSelectElement || catchUp(), 3000);
  document.addEventListener("visibilitychange", follow);
  addEventListener("pagehide", () => stream.abort());
  addEventListener("pageshow", (event) => event.persisted && location.reload());
  // On a phone, neither the navigation nor a graph may fit.
  for (const link of all("nav [aria-current]", HTMLElement)) link.parentElement?.scrollTo(link.offsetLeft - innerWidth / 3, 0);
  for (const graph of all(".graph", HTMLElement)) graph.scrollTo((graph.scrollWidth - graph.clientWidth) / 2, 0);
}

// Keys. None of them decides anything.

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || (event.target instanceof Element && event.target.closest("input, textarea, select"))) return;
  const rows = all("a.row[href]", HTMLElement), at = rows.findIndex((row) => row === document.activeElement);
  const next = { j: rows[at + 1], k: rows[at - 1], "/": document.getElementById("search") }[event.key];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
