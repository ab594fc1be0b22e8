"""Model cards, publishing, ONNX, explanations, plots and the Gradio app."""
