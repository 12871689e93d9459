// The entry point in a notebook. All views of a widget share one comm, so messages name a view.
import { Editor } from "./editor.js";

const TERMINAL_KERNEL_STATUSES = ["restarting", "autorestarting", "terminating", "dead"];

function copyBuffer({ buffer, byteOffset, byteLength }) {
  return buffer.slice(byteOffset, byteOffset + byteLength);
}

function render({ model, el }) {
  const view = crypto.getRandomValues(new Uint32Array(2)).join("-");
  const editor = new Editor({
    isEmbedded: true,
    disconnectedMessage: "Disconnected: the kernel has stopped. Run the cell again to continue.",
    transmit(message) {
      try {
        model.send({ ...message, view });
      } catch {
        editor.connection.close(); // The comm was disposed with its kernel.
      }
    },
  });
  const disconnect = () => editor.connection.close();
  model.on("msg:custom", (message, buffers = []) => {
    if (message.view === view) editor.receive(message, buffers.map(copyBuffer));
  });
  model.on("comm:close", disconnect);
  // Only JupyterLab and Notebook expose the kernel. Other hosts rely on the request timeout.
  const statusSignal = model.widget_manager?.kernel?.statusChanged;
  const handleStatus = (_, status) => TERMINAL_KERNEL_STATUSES.includes(status) && disconnect();
  statusSignal?.connect(handleStatus);
  el.append(editor.node);
  editor.sendRequest({ type: "hello" });
  const closeView = () => {
    window.removeEventListener("pagehide", closeView);
    statusSignal?.disconnect(handleStatus);
    editor.connection.send({ type: "close" });
    editor.destroy();
  };
  window.addEventListener("pagehide", closeView);
  return closeView;
}

export default { render };
