"""PoseHub's Gradio app.

The browser holds the page's state (static/store.js), and sends all the inputs of a result with each request for it.
`tabs` computes the results, `sessions` holds users' files and jobs, `routes` speaks HTTP, and `hosting` starts it all.
"""
