// The browser's side of scripted.py: `get` and `on` reach the State, and `send` reaches the widget.

function scripted(render) {
  return {
    async render({ model, el }) {
      const state = await model.widget_manager.get_model(model.get("_state").replace("IPY_MODEL_", ""));
      const view = {};
      render({ el, send: (message) => model.send(message), get: (name) => state.get(name), on: (event, draw) => state.on(event, draw, view) });
      return () => state.off(null, null, view);
    },
  };
}
