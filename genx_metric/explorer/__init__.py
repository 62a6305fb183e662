"""The Gradio app around the browser view."""
