// The entry point of the stand-alone page. A message's buffers precede it as binary frames.
import { Editor } from "./editor.js";

const POLL_INTERVAL_MS = 2000;

const socket = new WebSocket(`ws://${location.host}/socket${location.search}`);
const pageEditor = new Editor({
  isEmbedded: false,
  disconnectedMessage: "Disconnected: refsep annotate has stopped. Run it again to continue.",
  photoId: Number.parseInt(location.hash.slice(1)),
  transmit: (message) =>
    socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(message)),
  onOpen(photoId, name) {
    history.replaceState(null, "", `#${photoId}`);
    document.title = `${name} – refsep`;
  },
});
const receivedBuffers = [];
socket.binaryType = "arraybuffer";
socket.onopen = () => {
  pageEditor.sendRequest({ type: "hello" });
  setInterval(() => document.hidden || pageEditor.pollForChanges(), POLL_INTERVAL_MS);
};
socket.onmessage = ({ data }) => {
  if (typeof data === "string") pageEditor.receive(JSON.parse(data), receivedBuffers.splice(0));
  else receivedBuffers.push(data);
};
socket.onclose = () => pageEditor.connection.close();
document.body.append(pageEditor.node);
pageEditor.keyboard.takeFocus();
