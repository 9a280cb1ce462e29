// Keeps what the node has said to the holder of one token, asks again when that may have changed, and has it drawn.
import { Fault, token } from "./api.js";
import { coalesce, follow } from "./live.js";
import { loadNetwork } from "./network.js";
import { checkPresence } from "./presence.js";
import { currentRoute } from "./route.js";
import { draw, viewOf } from "./screen.js";
import { askForToken } from "./token.js";

const refreshRest = 1000; // however busy the network
const pollInterval = 5000; // presence, problems and revoked tokens send no events
const maxPages = 20;

/** Nothing outlives a session, so what a token showed goes with it. */
export class Session {
  /** @type {import("./network.js").Network | undefined} */
  network;
  /** @type {{live?: boolean, refusal?: string}} */
  stream = {};
  /** The last fault in loading each, until it loads. @type {{network?: Error, page?: Error}} */
  faults = {};
  locked = false;

  #pages = new Map(); // what was loaded for the latest URLs, so that Back is at once and needs no node
  #latest; // stands in while a page about the same subject loads
  #ended = new AbortController();
  #following = new AbortController();
  #loading = null;
  #reloadWanted = false;
  #refreshSoon = coalesce(() => this.#refresh(), refreshRest);
  #checkSoon = coalesce(() => this.#checkPresence(), 0);
  #poll = setInterval(() => document.hidden || this.#refreshSoon(), pollInterval);
  #onTokenRefused;
  #firstNetwork;

  /** @param {{tokenRefused: boolean, onTokenRefused: () => void}} options whether the session before ended that way, and what to do if this one does */
  constructor({ tokenRefused, onTokenRefused }) {
    this.tokenRefused = tokenRefused;
    this.#onTokenRefused = onTokenRefused;
    this.#firstNetwork = this.#loadNetwork();
    this.load();
    this.connect();
  }

  end() {
    this.#ended.abort();
    clearInterval(this.#poll);
  }

  /** The data to draw for the URL. It is stale if it was loaded for another, such as the search before. */
  get page() {
    const data = this.#pages.get(location.hash);
    return data ? { data } : { data: this.#latest?.subject === subject() ? this.#latest.data : undefined, stale: true };
  }

  draw() {
    if (!this.#ended.signal.aborted) draw(this);
  }

  /** Holds a stream only while the tab shows, since a browser allows a host six connections. */
  async connect() {
    this.#following.abort();
    this.#following = new AbortController();
    this.stream = {};
    if (document.hidden) return;
    const refusal = await follow(this.#until(this.#following), { onChange: this.#refreshSoon, onLive: (live) => this.#setStream({ live }) });
    if (refusal) this.#setStream({ refusal });
  }

  /** Loads what the URL asks for, in place of any load under way. With afresh, a view keeps nothing of what it shows. */
  async load({ afresh = false } = {}) {
    this.#loading?.abort();
    this.#loading = new AbortController();
    this.#reloadWanted = false;
    const signal = this.#until(this.#loading);
    const { view, params } = currentRoute();
    const [fragment, about] = [location.hash, subject()];
    const keep = (data) => {
      if (signal.aborted) return;
      this.#pages.delete(fragment);
      this.#pages.set(fragment, data);
      if (this.#pages.size > maxPages) this.#pages.delete(this.#pages.keys().next().value);
      this.#latest = { subject: about, data };
    };
    const show = (part) => {
      keep({ ...part, partial: true });
      this.draw();
    };
    const before = afresh ? undefined : this.page.data;
    const network = () => this.#firstNetwork.then(() => this.network);
    await this.#attempt("page", signal, async () => keep(await viewOf(view).load(params, { signal, network, before, show })));
    if (signal.aborted) return;
    this.#loading = null;
    this.#checkSoon();
    if (this.#reloadWanted && !this.#isSettled()) this.load();
  }

  #until(controller) {
    return AbortSignal.any([this.#ended.signal, controller.signal]);
  }

  #setStream(stream) {
    if (stream.live && this.stream.live) return;
    this.stream = stream;
    this.draw();
  }

  #loadNetwork() {
    const { signal } = this.#ended;
    return this.#attempt("network", signal, async () => {
      const before = this.network;
      this.network = await loadNetwork(signal, before);
      this.locked = false;
      const isBack = this.faults.network || (before?.self.light && !this.network.self.light);
      if (isBack && !this.stream.live) this.connect();
    });
  }

  async #refresh() {
    await this.#loadNetwork();
    if (!this.#ended.signal.aborted && !this.faults.network && !this.#isSettled()) this.#reload();
  }

  #reload() {
    if (this.#loading) this.#reloadWanted = true; // the user's load is not cancelled
    else this.load();
  }

  // A refusal would only be repeated, and a light node has to ask its peers for every answer.
  #isSettled() {
    const { data = {} } = this.page;
    const lacking = this.faults.page || data.complete === false || (data.fault && !data.fault.final);
    return !lacking && (data.refusal || data.settled || this.network?.self.light);
  }

  async #checkPresence() {
    const { view, params } = currentRoute();
    const { data } = this.page;
    const peers = data && this.network && viewOf(view).peersShown?.(data, params, this.network);
    const checkedAny = peers && await checkPresence(peers, this.#ended.signal);
    if (!checkedAny) return;
    await this.#loadNetwork();
    this.#reload();
  }

  async #attempt(what, signal, task) {
    let fault;
    try {
      await task();
    } catch (error) {
      fault = error;
    }
    if (signal.aborted) return;
    if (fault && !(fault instanceof Fault)) console.error(fault);
    this.faults[what] = fault;
    if (fault?.status === 401) this.#unauthorized();
    this.draw();
  }

  // Only a refusal of a request with no token shows that the node needs one.
  #unauthorized() {
    if (token.get()) return this.#onTokenRefused();
    if (!this.locked) askForToken();
    this.locked = true;
    this.#pages.clear();
    this.network = this.#latest = undefined;
  }
}

function subject() {
  const { view, params } = currentRoute();
  return `${view} ${viewOf(view).subject?.(params)}`;
}
