//! The dashboard: a page that calls the same tools as any client, and what a browser needs in order to do so.

mod assets;
mod bundle;
mod link;
mod markdown;
mod session;

use actix_web::web::{self, Data, Json, ServiceConfig};
use mcp_actors::ToolError;

pub use self::bundle::chat_page;
use self::markdown::Node;
pub use self::session::Dashboard;

impl Dashboard {
    /// The routes that need no key.
    pub fn open_routes(&self, routes: &mut ServiceConfig) {
        self.assets.iter().for_each(|asset| asset.clone().route(routes));
        routes.service(web::resource("/dashboard/link").app_data(Data::new(self.clone())).post(session::redeem_link));
    }

    /// The routes behind the key check.
    pub fn routes(&self, routes: &mut ServiceConfig) {
        let session = web::resource("/dashboard/session").app_data(Data::new(self.clone()));
        routes
            .service(session.get(session::describe).post(session::open).delete(session::close))
            .route("/dashboard/markdown", web::post().to(parse));
    }
}

async fn parse(Json(texts): Json<Vec<String>>) -> Result<Json<Vec<Vec<Node>>>, ToolError> {
    let trees = web::block(move || texts.iter().map(|text| markdown::parse(text)).collect());
    trees.await.map(Json).map_err(ToolError::internal)
}
