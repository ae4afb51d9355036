// Outside a notebook, this plays the widget's model: its messages go over a websocket.
import widget from "./lab.js";

const socket = new WebSocket(`ws://${location.host}/socket`);
const waiting = []; // the server replies in order
const listeners = {};
const model = {
  on: (event, listener) => (listeners[event] = listener),
  off: (event) => delete listeners[event],
  send({ id, text }) {
    waiting.push(id);
    socket.send(text);
  },
};
socket.onmessage = ({ data }) => listeners["msg:custom"]({ id: waiting.shift(), text: data });
socket.onclose = () => listeners["comm:close"]?.();
socket.onopen = () => widget.render({ model, el: document.body });
