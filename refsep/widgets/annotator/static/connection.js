// Requests to Python. Each is acknowledged, and an edit is acknowledged only after it is saved.

const ACK_TIMEOUT_MS = 5000;

export class Connection {
  /** "connected", "unresponsive" (an acknowledgement is overdue) or "disconnected" (final). */
  status = "connected";
  #transmit;
  #onChange;
  #pending = new Map();
  #nextId = 1;
  #timeout = null;

  constructor(transmit, onChange) {
    this.#transmit = transmit;
    this.#onChange = onChange;
  }

  get isIdle() {
    return this.#pending.size === 0;
  }

  get hasUnsavedEdits() {
    return this.#pending.values().some(({ isEdit }) => isEdit);
  }

  /** Send `message`. `onAck` is called with the error text, or with null after success. */
  send(message, { isEdit = false, onAck = null } = {}) {
    if (this.status === "disconnected") return;
    const id = this.#nextId++;
    this.#pending.set(id, { isEdit, onAck });
    if (this.#pending.size === 1) this.#restartTimeout();
    this.#transmit({ ...message, id });
  }

  acknowledge({ id, error }) {
    if (this.status === "disconnected") return;
    const request = this.#pending.get(id);
    this.#pending.delete(id);
    this.status = "connected";
    this.#restartTimeout();
    request?.onAck?.(error);
  }

  close() {
    clearTimeout(this.#timeout);
    this.status = "disconnected";
    this.#onChange();
  }

  #restartTimeout() {
    clearTimeout(this.#timeout);
    if (this.isIdle) return;
    this.#timeout = setTimeout(() => {
      this.status = "unresponsive";
      this.#onChange();
    }, ACK_TIMEOUT_MS);
  }
}
