"""Running jobs through the JavaScript WebGPU API: on Dawn, headless, and in the tab that shows a notebook."""
